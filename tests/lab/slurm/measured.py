#!/usr/bin/env python3
"""measured.py [OUTDIR]: runs a few jobs whose use is known, in a lab with SPEED=1 that gathers it, and may dump them."""
import subprocess
import sys
import time
from pathlib import Path

WORK = """#!/usr/bin/python3
# work SECONDS BUSY_SECONDS MB
import sys, time
began, (seconds, busy, megabytes) = time.monotonic(), map(int, sys.argv[1:])
filled = bytearray(b"1") * (megabytes * 1024 * 1024)
while time.process_time() < busy:
    sum(range(10000))
time.sleep(max(0, began + seconds - time.monotonic()))
"""
# name, user, options, script, CPU-seconds, MB at the peak
JOBS = [("solver", "u1", "-c 4 --mem=8000 -t 30", "/tmp/work 24 8 400", 8, 400),
        ("stages", "u1", "-n 1 -c 2 --mem=4000 -t 60", "srun /tmp/work 12 2 500; srun /tmp/work 12 2 200", 4, 500),
        ("pair", "u1", "-n 2 --mem=4000 -t 60", "for each in 1 2; do srun -n 1 --exact --mem=1000 /tmp/work 20 1 300 & done; wait", 2, 600),
        ("spread", "u1", "-N 2 --ntasks-per-node=2 --mem=16000 -t 120", "srun /tmp/work 20 1 150", 4, 600),
        ("crash", "u2", "-c 2 --mem=2000 -t 20", "/tmp/work 12 1 100; exit 7", 1, 100),
        *((f"align{number}", "u2", "-c 8 --mem=64000 -t 240 --wckey=genome", f"/tmp/work {16 + number} 2 {200 + 20 * number}", 2, 200 + 20 * number)
          for number in range(4))]
COLUMNS = ("JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,Submit,Eligible,Start,End,Suspended,State,NNodes,NodeList,ReqTRES,AllocTRES,"
           "Timelimit,ExitCode,WCKey,TotalCPU,TRESUsageInTot,JobName")


def shell(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def main(out=None):
    Path("/tmp/work").write_text(WORK)
    Path("/tmp/work").chmod(0o755)
    for user, account in (("u1", "physics"), ("u2", "biology")):
        if not shell(f"sacctmgr -n show user {user}"):
            shell(f"sacctmgr -i -Q add account {account} && sacctmgr -i -Q add user {user} Account={account}")
    time.sleep(3)
    for name, user, options, script, *_ in JOBS:
        uid = 2000 + int(user[1:])
        subprocess.run(["sbatch", "-D/", "-o/dev/null", "-pcpu", "-J", name, *options.split(), "--wrap", script], user=uid, group=uid, cwd="/", check=True)
    while shell("squeue -h"):
        time.sleep(2)
    time.sleep(10)
    if out:
        Path(out, "sacct.psv").write_text(shell(f"sacct -a -D -P --noconvert -S 2026-03-01 -o {COLUMNS}"))
        Path(out, "sinfo.psv").write_text(shell("sinfo -N -o '%N|%c|%m|%G|%R'"))


if __name__ == "__main__":
    main(*sys.argv[1:])
