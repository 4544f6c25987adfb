"""Questions to Slurm sites with a campus's rules: a month of an ordinary one, and one with ten times as much of something."""
import heapq
import json
import os
import random
import shutil
from pathlib import Path

from gauges import measured, row, table

START, DAY = 1767225600, 86400
OTHER_HALF_LIFE = "replay --set slurm.PriorityDecayHalfLife=3-0"


def worst_error(exact, stepped):
    """Over every figure of every row, as a part of that figure or of a hundredth of the row's entitlement."""
    return max(abs(other[figure].get(name, 0) - seconds) / max(seconds, own["entitled"].get(name, 0) / 100)
               for own, other in zip(exact["rows"], stepped["rows"])
               for figure in ("entitled", "shortfall", "excess") for name, seconds in own[figure].items())


def month(build, folder, _loop_s):
    site, older = Path(os.environ.get("SITE", "../shared/slurm/large/site")), os.environ.get("OLDER")
    if not site.exists():
        print(f"\nSkipped the month: there is no folder {site}.")
        return
    programs = [build / "fairledger", *([older] if older else [])]
    ledgers = [["--ledger", folder / f"ledger{index}"] for index in range(len(programs))]
    period = ["--from", "2026-08-01", "--to", "2026-09-01"]
    for program, ledger in zip(programs, ledgers):
        measured(program, "import", site, "--tz", "UTC", *ledger)
    table("August", "CPU time", "Time", "Memory", *(["The older program's CPU time", "Times as long"] if older else []))
    tune = measured(programs[0], "tune", "--vary", "slurm.PriorityDecayHalfLife=1-0..21-0", "--vary", "slurm.PriorityWeightAge=0..20000",
                    *period, *ledgers[0])
    row("`tune`, 100 tries", f"{tune.cpu_s:.0f} s", f"{tune.seconds:.0f} s", f"{tune.megabytes:.0f} MB")
    for command in ("audit", "report", OTHER_HALF_LIFE):
        ours, *theirs = (measured(program, *command.split(), *period, *ledger) for program, ledger in zip(programs, ledgers))
        row(f"`{command.split()[0]}`", f"{ours.cpu_s:.1f} s", f"{ours.seconds:.1f} s", f"{ours.megabytes:.0f} MB",
            *(cell for each in theirs for cell in (f"{each.cpu_s:.0f} s", f"{each.cpu_s / ours.cpu_s:.0f}")))
    exact, stepped = (measured(programs[0], "audit", "--format", "json", "--top", 1, *flags, *period, *ledgers[0]) for flags in (["--exact"], []))
    row("`audit --exact`", f"{exact.cpu_s:.0f} s", f"{exact.seconds:.0f} s", f"{exact.megabytes:.0f} MB")
    print(f"\nIn steps, the worst figure of the audit's rows is off by {worst_error(json.loads(exact.output), json.loads(stepped.output)):.2%}.")


def write_rules(folder, nodes, users):
    gpu_nodes = nodes // 10
    (folder / "slurm.conf").write_text(
        "ClusterName=hpc\nSchedulerType=sched/backfill\nSelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\n"
        "SchedulerParameters=bf_window=2880,bf_resolution=300,bf_interval=60,bf_max_job_user=30\nAccountingStorageEnforce=associations,limits,qos\n"
        "PriorityType=priority/multifactor\nPriorityWeightFairshare=10000\nPriorityWeightAge=1000\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
        f"NodeName=n[0000-{nodes - 1:04}] CPUs=32 RealMemory=131072 Features=ib\n"
        f"NodeName=g[0000-{gpu_nodes - 1:04}] CPUs=32 RealMemory=131072 Gres=gpu:4 Features=a100\n"
        f"PartitionName=cpu Nodes=n[0000-{nodes - 1:04}] Default=YES MaxTime=2-0 PriorityTier=2 PreemptMode=OFF\n"
        f"PartitionName=gpu Nodes=g[0000-{gpu_nodes - 1:04}] MaxTime=2-0 PriorityTier=2 PreemptMode=OFF\n"
        f"PartitionName=scavenger Nodes=n[0000-{nodes - 1:04}] MaxTime=2-0 PriorityTier=1\n")
    (folder / "qos.psv").write_text("Name|Priority|UsageFactor|MaxTRESPU|MaxJobsPU\nnormal|0|1.000000||400\n")
    lines = ["Cluster|Account|User|ParentName|Partition|Share|GrpTRESMins|QOS", "hpc|root||||1||normal"]
    lines += [f"hpc|faculty{index}||root||{index + 1}||normal" for index in range(4)]
    lines += [f"hpc|team{team}||faculty{team % 4}||1|{'' if team % 4 else 'cpu=2000000000'}|normal" for team in range(users // 3)]
    lines += [f"hpc|team{user // 3}|user{user}|||1||normal" for user in range(users)]
    (folder / "assoc.psv").write_text("\n".join(lines) + "\n")


def write_site(folder, days, nodes, users, load, array):
    """Each node is cut into lanes for one width of job, and the record gives a job the lane of its width that is free first."""
    folder.mkdir()
    write_rules(folder, nodes, users)
    dice = random.Random(1)
    lanes = {cpus: [(0, f"n{node:04}") for node in range(part, nodes, 4) for _ in range(32 // cpus)] for part, cpus in enumerate((4, 8, 16, 32))}
    lanes["gpu"] = [(0, f"g{node:04}") for node in range(nodes // 10) for _ in range(4)]
    jobs_a_second = load * sum(map(len, lanes.values())) / 10800
    submit, job = START, 0
    with open(folder / "jobs.psv", "w") as file:
        file.write("JobID|Cluster|User|Account|Partition|QOS|Submit|Eligible|Start|End|Suspended|State|NNodes|NodeList|ReqTRES|AllocTRES|Timelimit|Constraints\n")
        while submit < START + days * DAY:
            kind, user = dice.choices(list(lanes), list(map(len, lanes.values())))[0], int(users * dice.random() ** 2)
            count, job = array if dice.random() < 1 / array else 1, job + 1
            cpus, partition = (8, "gpu") if kind == "gpu" else (kind, "scavenger" if job % 20 == 0 else "cpu")
            given = f"cpu={cpus},mem={cpus * 2048}M,node=1" + (",gres/gpu=1" if kind == "gpu" else "")
            asked = given.replace("cpu=32", "cpu=20") if job % 3 == 0 else given  # and so exclusive
            for task in range(count):
                free, node = lanes[kind][0]
                start = max(int(submit), free) + dice.randrange(5)
                end = start + dice.randrange(60, 21600)
                heapq.heapreplace(lanes[kind], (end, node))
                file.write(f"{job}{f'_{task}' if count > 1 else ''}|hpc|user{user}|team{user // 3}|{partition}|normal|{int(submit)}|{int(submit)}|{start}|{end}|"
                           f"00:00:00|COMPLETED|1|{node}|{asked}|{given}|{6 + 6 * (job % 3):02}:00:00|{'ib' if job % 7 == 0 and kind != 'gpu' else ''}\n")
            submit += dice.expovariate(jobs_a_second / 2)


def tenfold(build, folder, _loop_s):
    usual = {"days": 10, "nodes": 40, "users": 60, "load": 0.85, "array": 20}
    sizes = {"usual": {}, "jobs": {"days": 100}, "queue": {"array": 200}, "users": {"users": 600}, "nodes": {"nodes": 400, "load": 0.085},
             "all at once": {"nodes": 400, "users": 600, "array": 200}}
    commands = ("audit", "explain --role team0", "report --from 2026-01-01 --to 2027-01-01", OTHER_HALF_LIFE)
    table("Ten times the", *(f"`{command.split()[0]}`" for command in commands))
    usual_s = []
    for label, change in sizes.items():
        write_site(folder / "site", **usual | change)
        measured(build / "fairledger", "import", folder / "site", "--tz", "UTC", "--ledger", folder / "ledger")
        seconds = [measured(build / "fairledger", *command.split(), "--ledger", folder / "ledger").cpu_s for command in commands]
        usual_s = usual_s or seconds
        row(label, *(f"{own:.1f} s, {own / base:.1f} times" if change else f"{own:.1f} s" for own, base in zip(seconds, usual_s)))
        shutil.rmtree(folder / "site")
        shutil.rmtree(folder / "ledger")
