"""What all benchmarks measure and print with."""
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


def calibration():
    start = time.process_time()
    exec("s = 0\nfor i in range(20000000): s += i * i", {})
    return time.process_time() - start


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # at the peak
    output: str
    cpu_s: float


def measured(*command, stdin=None):
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.monotonic()
        done = subprocess.run(["/usr/bin/time", "-o", usage.name, "-f", "%M %U %S", *map(str, command)], input=stdin,
                              capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        kilobytes, user_s, system_s = map(float, usage.read().split())
        return Measured(time.monotonic() - start, kilobytes / 1024, done.stdout, user_s + system_s)


def megabytes_of(process, key):
    """Of one that runs: `VmRSS` is now, and `VmHWM` is the peak."""
    return int(Path(f"/proc/{process.pid}/status").read_text().partition(key + ":")[2].split()[0]) / 1024


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n|" + "---|" * len(headings), flush=True)


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def command_row(label, *command):
    seconds, megabytes, *_ = measured(*command)
    row(label, f"{seconds:.2f} s", f"{megabytes:.0f} MB")
    return seconds


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def write_jobs(path, count, gap_s, users=1000, roles=50):
    """Invented jobs, `gap_s` apart on average."""
    dice = random.Random(1)
    with open(path, "w") as file:
        file.write("job,user,role,submit,start,end,cpus,mem,gpus\n")
        for job in range(count):
            user, cpus = dice.randrange(users), 1 << dice.randrange(6)
            submit = 1767225600 + int(job * gap_s)
            start = submit + dice.randrange(3600)
            file.write(f"{job},user{user},team{user % roles},{submit},{start},{start + dice.randrange(1, 20000)},"
                       f"{cpus},{cpus * 2048},{int(user % 10 == 0)}\n")


def sacct_rows(first, count, gap_s):
    """Invented rows of sacct with all its fields, `gap_s` apart, each with its submit time and its end."""
    dice = random.Random(first)
    for job in range(first, first + count):
        user, cpus, node = dice.randrange(1000), 1 << dice.randrange(6), dice.randrange(2000)
        submit = 1767225600 + int(job * gap_s)
        start = submit + dice.randrange(3600)
        end = start + dice.randrange(1, 20000)
        asked = f"billing={cpus * 2},cpu={cpus},mem={cpus * 2048}M,node=1" + (",gres/gpu=1" if user % 10 == 0 else "")
        given = asked + (",gres/gpu:a100=1" if user % 10 == 0 else "")
        yield submit, end, (f"{job}|hpc|user{user}|team{user % 50}|{'gpu' if user % 10 == 0 else 'cpu'}|{'high' if job % 17 == 0 else 'normal'}|"
                            f"{submit}|{submit}|{start}|{end}|{'FAILED' if job % 13 == 0 else 'COMPLETED'}|1|n{node:04}|{asked}|{given}|06:00:00|"
                            f"{user * 7 + dice.randrange(2000)}|None||run{user}-{job % 8}\n")


SACCT_HEADER = ("JobID|Cluster|User|Account|Partition|QOS|Submit|Eligible|Start|End|State|NNodes|NodeList|ReqTRES|AllocTRES|"
                "Timelimit|Priority|Reason|Reservation|JobName\n")
