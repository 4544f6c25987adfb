"""How well `replay` predicts what a real Slurm did with the same work under other settings."""
import json
from pathlib import Path
from statistics import mean

from gauges import measured, row, table

SOURCE = Path(__file__).resolve().parents[2]
DAYS = [SOURCE / "examples/slurm-day", *sorted((SOURCE / "tests/lab/days").glob("[0-9]"))]
CAMPUS_DAYS = sorted((SOURCE / "tests/lab/days").glob("campus[0-9]"))
CAMPUS_CHANGES = {
    "base": "",
    "buy-new": "--add-nodes 6:new01",
    "retire-old": "--remove-nodes old[09-16]",
    "licences": "--set slurm.Licenses=ansys:12",
    "no-scavenge": "--set slurm.partition.scavenge.State=DOWN",
}
CHANGES = {
    "base": "",
    "shares": "--set roles.science/biology.weight=200 --set roles.engineering.weight=10",
    "no-fairshare": "--set slurm.PriorityWeightFairshare=0",
    "gpu-cap": "--set slurm.qos.normal.MaxTRESPerUser=gres/gpu=6",
    "more-nodes": "--add-nodes 2:c01",
    "right-sized": "--right-size time",
    "preempt": "--set slurm.PreemptType=preempt/qos --set slurm.PreemptMode=REQUEUE --set slurm.qos.high.Preempt=normal",
}


def wait_of(result, group=None, key=None, name=None):
    part = next(each for each in result[group] if each[key] == name) if group else result
    return part["candidate"]["wait_mean_over_runs_s"]


def verdicts(result, before, after):
    """How many accounts are called winners or losers, and how many of those every real run contradicts."""
    called = wrong = 0
    for role in (role for role in result["roles"] if role["noise"]["detectable"]):
        account = role["role"].rpartition("/")[2]
        gains = role["candidate"]["wait_mean_over_runs_s"] < role["baseline"]["wait_mean_over_runs_s"]
        called += 1
        wrong += all((new["accounts"][account] < old["accounts"][account]) != gains for old in before for new in after)
    return called, wrong


def error_text(ratio):
    return f"{ratio - 1:+.0%}" if round(ratio, 2) != 1 else "0%"


def campus(build, folder):
    table("Day", "Change", "Real mean wait of each run, s", "Predicted", "Error", "Users within 35% or 3 minutes", "Accounts called; wrongly")
    for number, day in enumerate(CAMPUS_DAYS, 1):
        ledger, real = folder / day.name, json.loads(day.with_suffix(".json").read_text())
        measured(build / "fairledger", "import", day, "--tz", "UTC", "--ledger", ledger)
        for case, flags in CAMPUS_CHANGES.items():
            result = json.loads(measured(build / "fairledger", "replay", "--noise", 8, *flags.split(), "--format", "json", "--ledger", ledger)[2])
            waits = [(wait_of(user), mean(run["users"][user["user"]] for run in real[case])) for user in result["users"]]
            near = sum(abs(predicted - wait) <= max(0.35 * wait, 180) for predicted, wait in waits)
            row(str(number), case, "; ".join(f"{run['all']:,}" for run in real[case]), f"{wait_of(result):,.0f}",
                error_text(wait_of(result) / mean(run["all"] for run in real[case])), f"{near} of {len(waits)}",
                "{}; {}".format(*verdicts(result, real["base"], real[case])))


def slurm(build, folder, _loop_s):
    campus(build, folder)
    table("Day", "Change", "Real mean wait of each run, s", "Predicted", "Error", "In the GPU partition", "In QOS high", "Accounts called; wrongly")
    for number, day in enumerate(DAYS, 1):
        ledger, real = folder / day.name, json.loads(day.with_suffix(".json").read_text())
        measured(build / "fairledger", "import", day, "--ledger", ledger)
        for case in (case for case in CHANGES if case in real):
            result = json.loads(measured(build / "fairledger", "replay", "--noise", 8, *CHANGES[case].split(), "--format", "json", "--ledger", ledger)[2])
            errors = [wait_of(result) / mean(run["all"] for run in real[case]),
                      wait_of(result, "partitions", "partition", "gpu") / mean(run["partitions"]["gpu"] for run in real[case]),
                      wait_of(result, "qos", "qos", "high") / mean(run["qos"]["high"] for run in real[case])]
            row(str(number), case, "; ".join(f"{run['all']:,}" for run in real[case]), f"{wait_of(result):,.0f}",
                *map(error_text, errors), "{}; {}".format(*verdicts(result, real["base"], real[case])))
