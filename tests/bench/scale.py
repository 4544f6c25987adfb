"""Work whose cost could grow faster than its size: wide jobs, long queues, many periods, and a large site's year."""
import json
import os
import random
import shutil

from gauges import SACCT_HEADER, measured, row, table

START = 1767225600
HEADER = "job,user,role,submit,start,end,cpus,mem,time_limit\n"


def quietly(program, command, ledger):
    return measured(program, *command.split(), "--ledger", ledger, "-o", "/dev/null")[0]


def ratio_row(label, small_s, large_s):
    row(label, f"{small_s:.2f} s", f"{large_s:.2f} s", f"{large_s / small_s:.1f}")


def wide_jobs(program, folder):
    """1,000 jobs, each of which takes half of the cluster or more."""
    dice = random.Random(1)
    rows = (f"{job},user{job % 10},team{job % 5},{START + job * 600},{START + job * 600},{START + job * 600 + dice.randrange(1, 900)},"
            f"{dice.choice((2000, 3000, 4000))},,900\n" for job in range(1000))
    (folder / "wide.csv").write_text(HEADER + "".join(rows))
    seconds = []
    for agents in (1, 4000):
        quietly(program, f"import {folder}/wide.csv --agent-count {agents} --agent-resources cpus:{4000 // agents}", folder / f"wide{agents}")
        seconds.append(quietly(program, "replay --set roles.team1.weight=2", folder / f"wide{agents}"))
    ratio_row("`replay` of 1,000 jobs, on one agent and over 4,000", *seconds)


def long_queue(program, folder):
    """All jobs arrive in one hour, with sizes and time limits of every sort, and the record runs them eight at a time."""
    figures = {}
    for count in (10_000, 100_000):
        dice, lanes = random.Random(1), [START + 3600] * 8
        with open(folder / "queue.csv", "w") as file:
            file.write(HEADER)
            for job in range(count):
                user, run_s, start = dice.randrange(20), dice.randrange(60, 3600), lanes[job % 8]
                lanes[job % 8] += run_s
                file.write(f"{job},user{user},team{user % 5},{START + job * 3600 // count},{start},{start + run_s},"
                           f"{dice.randrange(1, 17)},{dice.randrange(1, 9) * 1024},{run_s + dice.randrange(3600)}\n")
        source = f"{folder}/queue.csv --agent-count 4 --agent-resources cpus:32;mem:128GB"
        for ledger, commands in (("imported", (f"import {source}", "replay", "audit")), ("run", (f"run {source}", "verify", "audit"))):
            for command in commands:
                figures.setdefault((command.split()[0], ledger), []).append(quietly(program, command, folder / ledger))
            shutil.rmtree(folder / ledger)
    for (command, ledger), seconds in figures.items():
        if command != "import":
            ratio_row(f"`{command}` with 10,000 and 100,000 jobs waiting" + (f", {ledger}" if command == "audit" else ""), *seconds)


def many_periods(program, folder):
    """Ten jobs run throughout."""
    seconds = []
    for days in (365, 4 * 365):
        rows = (f"{job},user{job},team,{START},{START},{START + days * 86400},1,,\n" for job in range(10))
        (folder / "long.csv").write_text(HEADER + "".join(rows))
        quietly(program, f"run {folder}/long.csv --agent-count 1 --agent-resources cpus:16", folder / f"long{days}")
        seconds.append(quietly(program, "usage --every hour --format csv", folder / f"long{days}"))
    ratio_row("`usage --every hour` of a decided ledger, over one year and four", *seconds)


def many_tasks(program, folder):
    """Three roles take turns, task by task."""
    seconds = []
    for tasks in (1_000, 1_000_000_000):
        events = [{"type": "policy_changed", "patch": {"offers": {"chunk": "task"}, "roles": {"a/x": {"weight": 3}}}},
                  {"type": "agent_added", "agent": "big", "resources": "mem:2000000"}]
        for role in ("a/x", "a/y", "b"):
            events += [{"type": "framework_added", "framework": role, "roles": [role]},
                       {"type": "job_submitted", "job": role, "framework": role, "role": role, "resources": "mem:0.001",
                        "tasks": tasks, "duration_s": 60}]
        (folder / "tasks.jsonl").write_text("".join(json.dumps({"t": START} | event) + "\n" for event in events))
        seconds.append(quietly(program, f"run {folder}/tasks.jsonl", folder / f"tasks{tasks}"))
    ratio_row("`run` of three jobs, with a thousand tasks each and a billion", *seconds)


def scale(build, folder, _loop_s):
    table("Work", "Smaller", "Larger", "Times as long")
    for part in (wide_jobs, long_queue, many_periods, many_tasks):
        part(build / "fairledger", folder)


def write_year(folder, count):
    """2,000 nodes of 32 cpus at a load of about 85%, with more work by day than by night, and a few users who send most."""
    folder.mkdir()
    (folder / "slurm.conf").write_text(
        "ClusterName=hpc\nSchedulerType=sched/backfill\nSelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n"
        "PriorityType=priority/multifactor\nPriorityWeightFairshare=10000\nPriorityWeightAge=1000\n"
        "NodeName=n[0000-1999] CPUs=32 RealMemory=131072\nPartitionName=cpu Nodes=n[0000-1999] Default=YES MaxTime=1-0\n")
    dice, lanes = random.Random(1), list(range(2000))
    with open(folder / "jobs.psv", "w") as file:
        file.write(SACCT_HEADER)
        for job in range(count):
            day, part = divmod(job * 365 / 5_000_000, 1)
            submit = START + int(86400 * (day + (0.8 * part if part < 0.75 else 1.6 * part - 0.6)))
            user, nodes = int(2000 * dice.random() ** 2), 1 if job % 20 else 1 << dice.randrange(1, 5)
            cpus = 32 * nodes if nodes > 1 else 1 << dice.randrange(6)
            start = submit + int(dice.expovariate(1 / 900))
            run_s = dice.randrange(1, 31000)
            first = min(lanes[job % 2000], 2000 - nodes)
            asked = f"billing={cpus},cpu={cpus},mem={cpus * 2048}M,node={nodes}"
            file.write(f"{job + 1}|hpc|user{user}|team{user % 100}|cpu|normal|{submit}|{submit}|{start}|{start + run_s}|COMPLETED|{nodes}|"
                       f"n[{first:04}-{first + nodes - 1:04}]|{asked}|{asked}|{run_s // 3600 + dice.randrange(1, 6):02}:00:00|1|None||run\n")


def year(build, folder, _loop_s):
    count = int(os.environ.get("JOBS", 5_000_000))
    write_year(folder / "site", count)
    table(f"{count:,} jobs under Slurm's policy", "CPU time", "Time", "Memory")
    for command in (f"import {folder}/site --tz UTC", "audit", "report --from 2026-01-01 --to 2027-02-01", "replay --set slurm.PriorityWeightAge=5000"):
        seconds, megabytes, _, cpu_s = measured(build / "fairledger", *command.split(), "--ledger", folder / "ledger", "-o", "/dev/null")
        row(f"`{command.split()[0]}`", f"{cpu_s:.0f} s", f"{seconds:.0f} s", f"{megabytes:.0f} MB")
