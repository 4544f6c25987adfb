#!/usr/bin/env python3
"""keep_day.py RUNS DAY: of the folders CASE-N that run_day.sh left in RUNS, keeps base-1 in DAY and all mean waits in DAY.json."""
import gzip
import json
import shutil
import sys
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import mean


def waits_in(dump):
    header, *lines = dump.read_text().splitlines()
    waits = defaultdict(lambda: defaultdict(list))
    for job in (dict(zip(header.split("|"), line.split("|"))) for line in lines):
        if job["Start"] == "None":  # a run that was preempted as it began
            continue
        wait = (datetime.fromisoformat(job["Start"]) - datetime.fromisoformat(job["Eligible"])).total_seconds()
        for group, name in (("all", ""), ("accounts", job["Account"]), ("partitions", job["Partition"]), ("qos", job["QOS"])):
            waits[group][name].append(wait)
    means = {group: {name: round(mean(each)) for name, each in sorted(named.items())} for group, named in waits.items()}
    return means | {"all": means["all"][""]}


def main(runs, day):
    runs, day, cases = Path(runs), Path(day), defaultdict(list)
    for dump in sorted(runs.glob("*/sacct.psv")):
        cases[dump.parent.name.rpartition("-")[0]].append(json.dumps(waits_in(dump)))
    day.mkdir(parents=True, exist_ok=True)
    day.with_suffix(".json").write_text("{\n" + ",\n".join(f' "{case}": [\n  ' + ",\n  ".join(each) + "]" for case, each in cases.items()) + "\n}\n")
    for name in ("assoc.psv", "events.psv", "partitions.txt", "qos.psv", "reservations.psv", "sinfo.psv"):
        shutil.copy(runs / "base-1" / name, day)
    for name in ("config.txt", "sacct.psv"):
        (day / f"{name}.gz").write_bytes(gzip.compress((runs / "base-1" / name).read_bytes(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
