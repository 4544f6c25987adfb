"""Questions to a day of a Kubernetes cluster whose nodes come and go."""
import json
import random

from gauges import measured, row, table

START, DAY, NODE_LIFE, PODS_A_NODE, TEAMS = 1_780_000_000, 86_400, 4 * 3600, 8, 20


def write_day(path, nodes):
    """Each node is replaced after four hours, and is cordoned for its last five minutes."""
    dice = random.Random(1)
    changes = [{"t": 0, "type": "policy_changed", "patch": {"queue": {"scheduler": "kubernetes"}}}]
    pods = []
    for number in range(nodes * DAY // NODE_LIFE):
        name, joined = f"node-{number}", START + number * NODE_LIFE // nodes
        changes += [{"t": joined, "type": "agent_added", "agent": name, "resources": f"cpus:{PODS_A_NODE};mem:32GB"},
                    {"t": joined, "type": "agent_updated", "agent": name, "traits": f"zone=z{number % 3}"},
                    {"t": joined + NODE_LIFE - 300, "type": "agent_updated", "agent": name, "draining": True},
                    {"t": joined + NODE_LIFE, "type": "agent_removed", "agent": name}]
        for _ in range(PODS_A_NODE):
            start = joined
            while start < joined + NODE_LIFE - 600:
                end, team = min(start + dice.randint(600, 7200), joined + NODE_LIFE - dice.randint(1, 299)), f"team-{dice.randrange(TEAMS)}"
                pods.append({"t": start - dice.randint(0, 60), "type": "job_observed", "job": f"uid-{len(pods)}", "name": f"{team}/pod-{len(pods)}",
                             "role": team, "user": "default", "agent": name, "resources": "cpus:1;mem:2GB", "tasks": 1, "start": start, "end": end,
                             "wishes": dice.choice(["", "", f"zone=z{number % 3}"]), "from_kubernetes": True})
                start = end
    path.write_text("".join(json.dumps(line) + "\n" for line in sorted(changes, key=lambda line: line["t"]) + pods))
    return len(pods)


def autoscaling(build, folder, _loop_s):
    questions = ("audit", "explain --role team-0", "replay --set queue.scheduler=drf")
    table("Nodes at a time", "Pods", *(f"`{question.split()[0]}`" for question in questions))
    for nodes in (100, 1000):
        pods, ledger = write_day(folder / "day.jsonl", nodes), folder / f"ledger-{nodes}"
        measured(build / "fairledger", "import", folder / "day.jsonl", "--ledger", ledger)
        costs = (measured(build / "fairledger", *question.split(), "--ledger", ledger) for question in questions)
        row(f"{nodes:,}", f"{pods:,}", *(f"{cost.cpu_s:.1f} CPU-s, {cost.megabytes:.0f} MB" for cost in costs))
