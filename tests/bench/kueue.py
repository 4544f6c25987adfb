"""Kueue's quotas at size, and against the real one."""
import json
import os
import random
from pathlib import Path

from gauges import measured, row, table

START, QUEUES, NODES = 1767225600, 200, 400
SOURCE = Path(__file__).resolve().parents[2]


def write_site(path, count, gap_s):
    """20 cohorts of ten queues under one, on 3,200 GPUs of two flavors. A few queues send most. A mean gap of 6 s is a load of about 85%."""
    def quotas(amount):
        return {flavor: {"cpus": "1000", "mem": "8000000", "gpus": amount} for flavor in ("a100", "h100")}

    queues = {f"q{number}": {"cohort": f"c{number % 20}", "resourceGroups": "cpus,mem,gpus:a100,h100", "nominalQuota": quotas("8"),
                             "reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"} for number in range(QUEUES)}
    policy = {"queue": {"scheduler": "kueue"},
              "kueue": {"queue": queues, "cohort": {f"c{number}": {"cohort": "all"} for number in range(20)},
                        "flavor": {flavor: {"nodeLabels": f"type={flavor}"} for flavor in ("a100", "h100")}}}
    lines = [{"t": 0, "type": "policy_changed", "patch": policy}]
    for number in range(NODES):
        lines += [{"t": 0, "type": "agent_added", "agent": f"n{number}", "resources": "cpus:96;mem:1048576;gpus:8"},
                  {"t": 0, "type": "agent_updated", "agent": f"n{number}", "traits": f"type={('a100', 'h100')[number % 2]}"}]
    dice, now = random.Random(1), START
    for number in range(count):
        now += dice.expovariate(1 / gap_s)
        team, (pods, gpus) = int(QUEUES * dice.random() ** 1.5), dice.choice([(1, 1)] * 4 + [(1, 2), (1, 4), (1, 4), (1, 8), (1, 8), (2, 8)])
        flavor, queued, end = dice.choice(("a100", "h100")), round(now, 3), round(now + dice.uniform(60, 7000), 3)
        lines.append({"t": queued, "type": "workload_observed", "uid": f"u{number}", "job": f"team{team}/job{number}", "workload": f"w{number}",
                      "role": f"team{team}", "user": f"team{team}/default", "queue": f"q{team}", "priority": dice.choice([0] * 9 + [100]),
                      "pod_sets": [{"count": pods, "resources": f"cpus:{4 * gpus};mem:{32768 * gpus};gpus:{gpus}",
                                    **({"wishes": f"type={flavor}"} if number % 3 else {})}],
                      "first_seen": queued, "seen": end, "end": end, "state": "SUCCEEDED",
                      "attempts": [{"queued": queued, "reserved": queued, "admitted": queued, "cluster_queue": f"q{team}", "flavors": flavor}]})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def at_size(program, folder):
    count = int(os.environ.get("WORKLOADS", 100_000))
    busy, calm = (["--ledger", folder / name] for name in ("busy", "calm"))
    for ledger, gap_s in ((busy, 6), (calm, 7)):
        write_site(folder / "site.jsonl", count, gap_s)
        measured(program, "import", folder / "site.jsonl", *ledger)
    table(f"{count:,} Workloads over {QUEUES} queues", "CPU time", "Memory")
    quota = "kueue.queue.q0.nominalQuota.h100.gpus"
    for label, command, ledger, policies in (
            ("one policy of a `sweep`", f"sweep --jobs 1 --vary {quota}=16,24,32", busy, 4),
            ("`replay`, with both its policies", f"replay --set {quota}=16", busy, 1),
            ("`audit`", "audit", busy, 1),
            ("`replay` with fair sharing as the candidate, at a load of 73%", "replay --set kueue.fairSharing=true", calm, 1)):
        done = measured(program, *command.split(), *ledger)
        row(label, f"{done.cpu_s / policies:.1f} s", f"{done.megabytes:.0f} MB")


def against_the_real_one(program, folder):
    real = json.loads((SOURCE / "tests/lab/days/kueue.json").read_text())
    measured(program, "import", SOURCE / "examples/kueue-capture", "--ledger", folder / "capture")
    table("Mean delay in seconds: real, and replayed from `base`", *real["base"]["delay_s"])
    for case, figures in real.items():
        result = json.loads(measured(program, "replay", "--ledger", folder / "capture", "--noise", 8, "--format", "json",
                                     *(word for setting in figures["settings"] for word in ("--set", setting))).output)
        rows = {"all": result} | {each["role"]: each for each in result["roles"]}
        row(case, *(f"{delay:.0f}, {rows[team]['candidate']['delay_mean_over_runs_s']:.0f}" for team, delay in figures["delay_s"].items()))


def kueue(build, folder, _loop_s):
    at_size(build / "fairledger", folder)
    against_the_real_one(build / "fairledger", folder)
