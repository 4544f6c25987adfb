"""Writes week.jsonl, an invented week on three large agents: python3 examples/make_week.py > examples/week.jsonl

Five teams share the cluster. Research trains on all of it at night, until nine, and on working days the others' jobs
are waiting by then. The data team's ETL framework is greedy: it needs 12 cpus, and keeps all that it is offered until
it is done.
"""
import json
import random

MONDAY = 1772409600  # 2026-03-02 00:00 UTC
MINUTE, HOUR, DAY = 60, 3600, 86400
TEAMS = {"queries": "analytics", "etl": "data", "builds": "eng", "training": "research", "render": "studio"}
dice = random.Random(2026)
jobs = []


def between(least, most):
    return least + int(dice.random() * (most - least + 1))


def submit(time, framework, user, cpus, tasks, minutes):
    jobs.append({"t": MONDAY + time, "type": "job_submitted", "job": "", "framework": framework,
                 "role": TEAMS[framework], "user": user, "resources": f"cpus:{cpus};mem:{4 * cpus}GB", "tasks": tasks,
                 "duration_s": minutes * MINUTE})


def just_before(time):
    return time - between(1, 8) * MINUTE


submit(0, "training", "train", 16, 12, 9 * 60)
for day in range(5):
    nine = day * DAY + 9 * HOUR
    submit(nine + 14 * HOUR, "training", "train", 16, 12, 10 * 60)
    submit(just_before(nine), "etl", "etl", 4, 3, between(180, 240))
    for _ in range(4):
        submit(just_before(nine), "queries", "reports", 4, between(4, 6), between(110, 170))
        submit(just_before(nine), "builds", "ci", 4, between(4, 6), between(100, 150))
    for _ in range(2):
        submit(just_before(nine), "training", "train", 4, between(3, 4), between(60, 120))
        submit(just_before(nine), "render", "farm", 4, between(3, 4), between(40, 90))
    for _ in range(6):
        submit(nine + between(6 * HOUR, 9 * HOUR), "builds", "ci", 4, between(1, 4), between(8, 25))

for agent in range(1, 4):
    print(json.dumps({"t": MONDAY, "type": "agent_added", "agent": f"big{agent}", "resources": "cpus:64;mem:256GB"}))
for framework, role in TEAMS.items():
    behavior = "greedy" if framework == "etl" else "polite"
    print(json.dumps({"t": MONDAY, "type": "framework_added", "framework": framework, "roles": [role],
                      "behavior": behavior}))
for number, job in enumerate(sorted(jobs, key=lambda job: job["t"]), 1):
    print(json.dumps(job | {"job": f"{job['framework']}-{number}"}))
