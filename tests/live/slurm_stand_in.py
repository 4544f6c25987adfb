"""Answers as Slurm's commands would have during the captured day in examples/slurm-day. It needs no root.

usage: slurm_stand_in.py STATE_FOLDER COMMAND [ARGUMENTS]

In the state folder, `now` has the time, and a file named like a command has shell lines to run in its place.
"""
import os
import sys
from pathlib import Path

DAY = Path(__file__).resolve().parents[2] / "examples/slurm-day"
HELD = {"JobID": "9000", "JobIDRaw": "9000", "Submit": "2026-03-02T01:00:00", "Eligible": "2999", "Start": "2999", "End": "2999"}


def jobs_at(now):
    header, *lines = (DAY / "sacct.psv").read_text().splitlines()
    jobs = [dict(zip(header.split("|"), line.split("|"))) for line in lines]
    for job in (job for job in [*jobs, jobs[0] | HELD] if job["Submit"] <= now):
        if job["Start"] > now:
            job |= {"State": "PENDING", "AllocTRES": "", "NodeList": "None assigned"}
        elif job["End"] > now:
            job |= {"State": "RUNNING"}
        yield job | {key: "Unknown" for key in ("Eligible", "Start", "End") if job[key] > now}


def sacct(now, words):
    value = dict(zip(words, words[1:]))
    columns = [column for column in value["-o"].split(",") if column != "Elapsed"]
    print(*columns, sep="|")
    for job in jobs_at(now):
        if job["JobIDRaw"] in value["-j"].split(",") if "-j" in value else \
                "-s" not in value and job["Eligible"] <= value["-E"] and job["End"] >= value["-S"]:
            print(*(job[column] for column in columns), sep="|")


def main(state, command, *words):
    state = Path(state)
    now = (state / "now").read_text()
    with open(state / "calls", "a") as calls:
        print(command, *words, file=calls)
    if (state / command).exists():
        os.execvp("sh", ["sh", state / command])
    if command == "sacct":
        sacct(now, words)
    elif command == "squeue":
        print(*(job["JobIDRaw"] for job in jobs_at(now) if job["State"] == "PENDING"), sep="\n")
    elif "config" in words:
        print("Configuration data as of", now, *(state / "config.txt").read_text().partition("\n")[1:], sep=" ")
    elif "user" in words:
        print("None")
    else:
        files = {"partition": "partitions.txt", "node": "nodes.txt", "assoc": "assoc.psv", "qos": "qos.psv",
                 "event": "events.psv", "reservation": "reservations.psv"}
        print((DAY / files[words[words.index("show") + 1]]).read_text(), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
