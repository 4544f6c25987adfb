"""Each command at a usual size, and with ten times as much of one thing."""
import shutil

from gauges import measured, row, table, write_jobs

USUAL = {"jobs": 20_000, "gap_s": 120, "agents": 32, "users": 1000, "roles": 50}
SIZES = {
    "usual": {},
    "jobs and years": {"jobs": 200_000},
    "years alone": {"gap_s": 1200},
    "jobs and agents": {"jobs": 200_000, "gap_s": 12, "agents": 320},
    "agents alone": {"agents": 320},
    "users": {"users": 10_000},
    "roles": {"roles": 500},
}
ON_IMPORTED = ["usage --by user,role --every month", "audit", "audit --by user", "replay", "sweep --vary roles.team1.weight=2,3"]
ON_RUN = ["verify", "info", "log", "offers", "usage", "audit", "explain --job 10000", "replay --shadow --set roles.team1.weight=2", "status",
          "checkpoint --key {folder}/key.pem", "backup {folder}/ledgers/copy"]


def measure_size(program, folder, jobs, gap_s, agents, users, roles):
    write_jobs(folder / "jobs.csv", jobs, gap_s, users, roles)
    source = f"{folder}/jobs.csv --agent-count {agents} --agent-resources cpus:32;mem:64GB;gpus:1"
    figures = {}
    for first, others in (("import", ON_IMPORTED), ("run", ON_RUN)):
        for command in (first, *others):
            words = (f"{first} {source}" if command == first else command.format(folder=folder)).split()
            label = " ".join(word for word in command.split() if word in (words[0], "--shadow") or command == "audit --by user")
            figures[f"`{label}`" + ("" if command == first else f" after `{first}`")] = measured(
                program, *words, "--ledger", folder / "ledgers" / first, *([] if words[0] == "backup" else ["-o", "/dev/null"]))[:2]
    shutil.rmtree(folder / "ledgers")
    return figures


def growth(build, folder, _loop_s):
    measured("openssl", "genpkey", "-algorithm", "ed25519", "-out", folder / "key.pem")
    columns = [measure_size(build / "fairledger", folder, **USUAL | change) for change in SIZES.values()]
    table("Seconds (MB)", *SIZES)
    for label in columns[0]:
        row(label, *("{:.2f} ({:.0f})".format(*column[label]) for column in columns))
