"""Measures speed and memory, and prints tables. docs/performance.md quotes their headlines.

usage: measure.py BUILD_FOLDER [cycles] [logs] [growth] [scale] [month] [tenfold] [year] [import] [statements] [sacct] [nightly]
                               [slurm] [daemon] [rudeness] [recorder] [binding] [autoscaling] [kueue]

`logs` needs two logs of the Parallel Workloads Archive, in the folder that SWF_LOGS names. `month` needs a Slurm site's dumps
with August 2026, in the folder that SITE names; OLDER may name another build of the program to compare with.
"""
import json
import os
import random
import re
import statistics
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from autoscaling import autoscaling
from daemon_load import daemon
from rude_load import rudeness
from fidelity import slurm
from gauges import SACCT_HEADER, bytes_in, calibration, command_row, measured, row, sacct_rows, table, write_jobs
from growth import growth
from kubernetes_load import binding, recorder
from kueue import kueue
from scale import scale, year
from sites import month, tenfold

# Others' figures, each with the CPU-seconds that calibration() took on the machine that gave them.
MESOS_LOOP_S, ACCASIM_LOOP_S, ACCASIM_S = 1.89, 2.88, 12.4
CYCLES = [  # benchmark, what it is, Mesos's seconds and MB
    ("idle/1000", "1,000 agents, 50 roles, 200 frameworks", 0.029, 50),
    ("idle/10000", "10,000 agents, 200 roles, 1,000 frameworks", 0.44, 1230),
    ("idle/guarantees", "the same, with guarantees", 0.58, 1230),
    ("idle/declined", "the same, after 20 rounds of declines", 0.88, 1230),
    ("idle/journaled", "the same, with its journal write", 0.44, 1230),
    ("churn", "the same, journaled, with all frameworks joining and leaving", 0.44, 1230),
    ("idle/chunks", "the same, in 10% chunks (Mesos: whole agents)", 0.44, 1230),
    ("idle/50000", "50,000 agents, 200 roles, 5,000 frameworks", 2.81, 6158),
    ("one_end/1000", "one task ends on a full cluster of 1,000 agents", None, None),
    ("one_end/50000", "the same with 50,000 agents", None, None),
    ("idle/one_agent_100", "512 chunks of one agent among 100 frameworks", None, None),
    ("idle/one_agent_1000", "the same among 1,000", None, None),
    ("idle/one_agent_10000", "the same among 10,000", None, None),
]


def cycles(build, _folder, loop_s):
    table("One cycle", "CPU time", "Memory", "Times faster than Mesos", "Part of its memory")
    for name, label, mesos_s, mesos_mb in CYCLES:
        _, megabytes, out, _ = measured(build / "tests/cycle_bench", f"--benchmark_filter=^{name}(/process_time)?$",
                                     "--benchmark_format=json")
        seconds = json.loads(out)["benchmarks"][0]["cpu_time"] / 1e9
        ratios = (f"{mesos_s * loop_s / MESOS_LOOP_S / seconds:.0f}", f"{megabytes / mesos_mb:.0%}") if mesos_s else ("", "")
        row(label, f"{seconds * 1e3:.3g} ms", f"{megabytes:.0f} MB", *ratios)


def logs(build, folder, loop_s):
    program = build / "fairledger"
    archive = Path(os.environ.get("SWF_LOGS", "../shared/traces/swf"))
    if not archive.exists():
        print(f"\nSkipped the public logs: there is no folder {archive}.")
        return
    kth, curie = next(archive.glob("KTH-SP2*")), next(archive.glob("CEA-Curie*"))
    table("Command", "Time", "Memory")
    command_row("KTH: `run`", program, "run", kth, "--ledger", folder / "run")
    for command in ["verify", "replay", "audit", "audit --from 1996-10-15 --to 1996-10-16",
                    "audit --from 1997-08-15 --to 1997-08-16", "explain --cycle 2000", "explain --cycle 86000"]:
        command_row(f"KTH, run: `{command}`", program, *command.split(), "--ledger", folder / "run")
    command_row("KTH: `import`", program, "import", kth, "--ledger", folder / "kth")
    for command in ["audit", "report", "replay"]:
        command_row(f"KTH, imported: `{command}`", program, command, "--ledger", folder / "kth")
    weights = "roles.g6.weight=" + ",".join(map(str, range(2, 9)))
    each_s = command_row("KTH, imported: `sweep --jobs 1` of 8 policies", program, "sweep", "--vary", weights, "--jobs", 1,
                         "--ledger", folder / "kth") / 8
    command_row("Curie: `import`", program, "import", curie, "--ledger", folder / "curie")
    for command in ["audit", "replay --set roles.g6.weight=2"]:
        command_row(f"Curie, imported: `{command}`", program, *command.split(), "--ledger", folder / "curie")
    as_slurm = "--set queue.scheduler=slurm --set slurm.PriorityType=priority/multifactor --set slurm.PriorityWeightFairshare=10000"
    slurm_s = command_row("Curie, imported: `replay` under Slurm's fair share and backfill", program, "replay", *as_slurm.split(),
                          "--ledger", folder / "curie")
    span = json.loads(measured(program, "usage", "--format", "json", "--ledger", folder / "curie")[2])
    span_s = (datetime.fromisoformat(span["to"]) - datetime.fromisoformat(span["from"])).total_seconds()
    print(f"\nUnder Slurm's policy, Curie runs {span_s / slurm_s:,.0f} times faster than it did.")
    print(f"\nEach policy takes {each_s:.2f} s: {ACCASIM_S * loop_s / ACCASIM_LOOP_S / each_s:.0f} times AccaSim's rate.")


def import_(build, folder, _loop_s):
    count = int(os.environ.get("JOBS", 10_000_000))
    jobs, ledger, database = folder / "jobs.csv", folder / "big", folder / "jobs.db"
    write_jobs(jobs, count, 365 * 86400 / count)
    ours = measured(build / "fairledger", "import", jobs, "--ledger", ledger)
    theirs = measured("sqlite3", database, stdin=f"""
        CREATE TABLE jobs(job TEXT, user TEXT, role TEXT, submit INT, start INT, "end" INT, cpus INT, mem INT, gpus INT,
                          UNIQUE(job, submit));\n.import --csv --skip 1 {jobs} jobs""")
    our_report = measured(build / "fairledger", "usage", "--by", "user", "--every", "month", "--format", "json", "--ledger", ledger)
    # SQLite is let off splitting jobs at the ends of months.
    their_report = measured("sqlite3", database, stdin="""
        SELECT user, strftime('%Y-%m', start, 'unixepoch'), count(*), sum(cpus * ("end" - start)),
               sum(mem * ("end" - start)), sum(gpus * ("end" - start)) FROM jobs GROUP BY 1, 2;""")
    if json.loads(our_report[2])["total"]["used"]["cpus"] != sum(int(line.split("|")[3]) for line in their_report[2].split()):
        sys.exit("the two totals differ")
    table(f"{count:,} jobs", "fairledger", "sqlite3")
    row("import", *(f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes, *_ in (ours, theirs)))
    row("disk", f"{bytes_in(ledger) >> 20} MB", f"{database.stat().st_size >> 20} MB")
    row("a year by user and month", f"{our_report[0]:.2f} s", f"{their_report[0]:.2f} s")


def statements(build, folder, _loop_s):
    count, program = int(os.environ.get("JOBS", 10_000_000)), build / "fairledger"
    write_jobs(folder / "jobs.csv", count, 365 * 86400 / count, users=2000, roles=500)
    (folder / "rates.toml").write_text('[rates]\ncpus = 0.04\nmem = 0.005\ngpus = 1.2\n[[rate]]\nrole = "team7"\nfrom = 2026-06-15\nprices = { cpus = 0.02 }\n')
    ledger, rates = ["--ledger", folder / "ledger"], ["--rates", folder / "rates.toml"]
    measured(program, "import", folder / "jobs.csv", *ledger)
    table(f"A year of {count:,} jobs in 500 groups", "Time", "Times `usage`")
    usage_s = measured(program, "usage", "--by", "role,user", "--every", "month", "--format", "json", *ledger)[0]

    def timed_row(label, *commands):
        seconds = sum(measured(program, *command, *ledger)[0] for command in commands)
        row(label, f"{seconds:.2f} s", f"{seconds / usage_s:.1f}")

    months = [["--month", f"2026-{month:02}"] for month in range(1, 13)]
    split = [*rates, "--split-by", "role", "--format", "json", "-o"]
    row("`usage --by role,user --every month`", f"{usage_s:.2f} s", "1")
    timed_row("`statement --year --split-by role`", ["statement", "--year", 2026, *split, folder / "year"])
    timed_row("the same for each month, into 6,000 files", *(["statement", *month, *split, folder / "open"] for month in months))
    timed_row("`close` of each month", *(["close", *month, *rates] for month in months))
    timed_row("the 6,000 statements once they are closed", *(["statement", *month, *split, folder / "closed"] for month in months))


def with_steps(count):
    """The rows of a year, each job with a script and one further step."""
    dice = random.Random(0)
    for _, _, text in sacct_rows(1, count, 365 * 86400 / count):
        cells = text[:-1].split("|")
        cpus = int(cells[14].split("cpu=")[1].partition(",")[0])
        busy, peak = dice.uniform(0, cpus * (int(cells[9]) - int(cells[8]))), dice.randrange(cpus << 31)
        spent = f"{int(busy) // 3600:02}:{int(busy) // 60 % 60:02}:{int(busy) % 60:02}" if busy >= 3600 else f"{int(busy) // 60:02}:{busy % 60:06.3f}"
        yield f"{text[:-1]}|0:0|{spent}|\n"
        for step, cpu_time, size in (("batch", "00:00.020", 5 << 20), ("0", spent, peak)):
            yield (f"{cells[0]}.{step}|hpc||{cells[3]}|||{cells[8]}|{cells[8]}|{cells[8]}|{cells[9]}|{cells[10]}|1|{cells[12]}||cpu={cpus},node=1|||||{step}|0:0|"
                   f"{cpu_time}|cpu=00:00:00,energy=0,mem={size},pages=0,vmem={size}\n")


def sacct(build, folder, _loop_s):
    count, header = int(os.environ.get("JOBS", 10_000_000)), SACCT_HEADER.strip() + "|ExitCode|TotalCPU|TRESUsageInTot"
    dump, ledger, database = folder / "jobs.psv", ["--ledger", folder / "big"], folder / "jobs.db"
    with open(dump, "w") as file:
        file.write(header + "\n")
        file.writelines(with_steps(count))
    ours = measured(build / "fairledger", "import", dump, *ledger)
    theirs = measured("sqlite3", database, stdin=f"""CREATE TABLE jobs("{header.replace('|', '", "')}", UNIQUE(JobID, Submit));
.import --skip 1 {dump} jobs""")
    table(f"{count:,} jobs of sacct, with two steps each", "fairledger", "sqlite3")
    row("import", *(f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes, *_ in (ours, theirs)))
    row("bytes a job", f"{bytes_in(ledger[1]) / count:.1f}", f"{database.stat().st_size / count:.0f}")
    table("Their year", "CPU time", "Memory")
    for command in ("usage", "efficiency", "jobs --format csv -o /dev/null"):
        done = measured(build / "fairledger", *command.split(), *ledger)
        row(f"`{command.split()[0]}`", f"{done.cpu_s:.1f} s", f"{done.megabytes:.0f} MB")


def nightly(build, folder, _loop_s):
    """Each dump has a day's jobs, and again those that had not ended the night before."""
    each_day, seconds, unfinished = 10_000, [], []
    for day in range(365):
        midnight = 1767225600 + (day + 1) * 86400
        rows = unfinished + list(sacct_rows(day * each_day, each_day, 86400 / each_day))
        unfinished = [each for each in rows if each[1] > midnight]
        as_seen = (re.sub(rf"\|{end}\|[A-Z]+\|", "|Unknown|RUNNING|", text) if end > midnight else text for _, end, text in rows)
        (folder / "dump.psv").write_text(SACCT_HEADER + "".join(as_seen))
        seconds.append(measured(build / "fairledger", "import", folder / "dump.psv", "--ledger", folder / "ledger")[0])
    table("Nightly imports", "1st", "2nd to 11th", "146th to 155th", "356th to 365th")
    row("mean time", *(f"{statistics.mean(seconds[first:last]):.3f} s" for first, last in ((0, 1), (1, 11), (145, 155), (355, 365))))


def main(build, *names):
    parts = {"cycles": cycles, "logs": logs, "growth": growth, "scale": scale, "month": month, "tenfold": tenfold, "year": year,
             "import": import_, "statements": statements, "sacct": sacct, "nightly": nightly, "slurm": slurm, "daemon": daemon,
             "rudeness": rudeness, "recorder": recorder, "binding": binding, "autoscaling": autoscaling, "kueue": kueue}
    if not set(names) <= parts.keys():
        return __doc__
    loop_s = calibration()
    print(f"The calibration loop takes {loop_s:.2f} CPU-seconds.")
    for name in names or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(build).resolve(), Path(folder), loop_s)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
