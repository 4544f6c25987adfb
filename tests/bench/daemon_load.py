"""The daemon with 10,000 agents and 1,000 frameworks, over HTTP on loopback."""
import itertools
import json
import random
import signal
import socket
import sys
import threading
import time
from pathlib import Path

from gauges import bytes_in, measured, megabytes_of, row, table

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
from support import SECRETS, TOKENS, Daemon, agent, answer, event, framework, lines_of, wait_until

AGENTS, FRAMEWORKS, INTERVAL_S = 10_000, 1000, 0.1
WHOLE_AGENT = "cpus:32;mem:131072"


def start(folder, ledger, interval_s=INTERVAL_S):
    return Daemon(folder, ["--tokens", "tokens.toml", "--set", f"offers.interval_s={interval_s}"], ledger)


def populate(daemon):
    daemon.send(*(framework(f"f{n}", f"r{n % 200}") for n in range(FRAMEWORKS)))
    daemon.send(*(agent(f"a{n}", WHOLE_AGENT) for n in range(AGENTS)))


def all_offers(daemon, wait_s=0):
    return [offer for n in range(FRAMEWORKS) for offer in daemon.offers(f"f{n}", wait_s)]


def fill(daemon):
    """A task on every agent, named as the agent is."""
    populate(daemon)
    daemon.send(*(answer(offer, {"task": offer["agent"], "resources": WHOLE_AGENT}) for offer in all_offers(daemon, 30)))


def pour(daemon, in_a_batch, goes_on):
    """Submits and cancels jobs, one batch after the other. Returns the events a second, and the bytes of one."""
    pairs = [event(kind, job=f"job-{n}", **fields) for n in range(max(in_a_batch // 2, 1)) for kind, fields in (
        ("job_submitted", {"framework": f"f{n % FRAMEWORKS}", "role": f"r{n % 200}", "resources": "cpus:1;mem:1024"}), ("job_cancelled", {}))]
    bodies = [lines_of(pairs[first:first + in_a_batch]) for first in range(0, len(pairs), in_a_batch)]
    requests = [f"POST /v1/events HTTP/1.1\r\nAuthorization: Bearer {SECRETS['ops']}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]
    begun, events = time.monotonic(), 0
    with socket.create_connection(daemon.address) as connection:
        while goes_on(time.monotonic() - begun, events):
            for request in requests:
                connection.sendall(request)
                reply = connection.recv(4096)
                assert reply.startswith(b"HTTP/1.1 200"), reply
            events += len(pairs)
    return events / (time.monotonic() - begun), len(lines_of(pairs)) // len(pairs)


def offer_delay(daemon, samples=400):
    """The 99th percentile of the time from sending a task's end to having its agent on offer, less the interval."""
    dice, delays = random.Random(1), []
    for _ in range(samples):
        time.sleep(dice.uniform(0, INTERVAL_S))
        name, begun = f"a{dice.randrange(AGENTS)}", time.monotonic()
        daemon.send(event("task_ended", task=name))
        offer, = daemon.offers("f0")
        delays.append(time.monotonic() - begun)
        daemon.send(answer(offer, {"task": name, "resources": WHOLE_AGENT}))
    return f"the interval {(sorted(delays)[samples * 99 // 100 - 1] - INTERVAL_S) * 1e3:+.0f} ms"


def restart(daemon, folder):
    daemon.stop(signal.SIGKILL)
    begun = time.monotonic()
    daemon = start(folder, daemon.ledger.name)
    size = daemon.send(event("revive", framework="f0"))["size"]
    row(f"From `kill -9` to the next acknowledged event, at {size:,} records", f"{time.monotonic() - begun:.2f} s")
    return daemon


def under_load(build, folder):
    daemon = start(folder, "busy")
    fill(daemon)
    pour(daemon, 1000, lambda _, events: events < 80_000)
    daemon = restart(daemon, folder)
    for in_a_batch in (1, 10, 100, 1000):
        ours, size = pour(daemon, in_a_batch, lambda seconds, _: seconds < 3)
        bare = float(measured(build / "tests/store_bench", folder / f"bare{in_a_batch}", in_a_batch, size)[2])
        row(f"Events a second, in batches of {in_a_batch:,}", f"{ours:,.0f}, which is {ours / bare:.0%} of bare RocksDB's")
    memory = []
    for _ in range(4):
        pour(daemon, 1000, lambda _, events: events < 2_500_000)
        memory.append(f"{megabytes_of(daemon.process, 'VmRSS'):.0f}")
    row("Memory after each further 2,500,000 events", ", ".join(memory) + " MB")
    daemon = restart(daemon, folder)

    daemon.send(*(event("suppress", framework=f"f{n}") for n in range(1, FRAMEWORKS)))  # so that one client sees each offer
    row("From a task's end to its offer, 99th percentile", offer_delay(daemon))
    is_over = threading.Event()
    auditor = threading.Thread(target=lambda: [daemon.get("/v1/audit").json for _ in iter(is_over.is_set, True)])
    auditor.start()
    row("The same during audits", offer_delay(daemon))
    is_over.set()
    auditor.join()
    before = bytes_in(daemon.ledger)
    time.sleep(10)
    row("Growth in 10 s in which nothing happens", f"{bytes_in(daemon.ledger) - before} bytes")
    daemon.stop()


def declining(build, folder, rounds=24):
    """Each framework declines all that it has, once in 5 s. So every agent is offered and declined that often."""
    daemon = start(folder, "idle", interval_s=1)
    populate(daemon)
    wait_until(lambda: daemon.offers("f0"))
    begun = time.monotonic()
    for turn, number in enumerate(itertools.islice(itertools.cycle(range(FRAMEWORKS)), rounds * FRAMEWORKS)):
        time.sleep(max(begun + 5 * turn / FRAMEWORKS - time.monotonic(), 0))
        if offers := daemon.offers(f"f{number}", 0):
            daemon.send(*map(answer, offers))
    seconds = time.monotonic() - begun
    daemon.stop()
    measured(build / "fairledger", "backup", folder / "settled", "--ledger", daemon.ledger)
    offers = json.loads(measured(build / "fairledger", "info", "--format", "json", "--ledger", daemon.ledger)[2])["offers"]
    stored = bytes_in(folder / "settled")
    row("Disk when idle frameworks decline every 5 s", f"{stored / offers:.1f} bytes an offer; {stored / seconds * 86400 / 1e9:.1f} GB a day, "
        f"for {offers / seconds * 86400 / 1e6:.0f} million offers")


def daemon(build, folder, _loop_s):
    (folder / "tokens.toml").write_text(TOKENS)
    (folder / "tokens.toml").chmod(0o600)
    table("The daemon", "Figure")
    under_load(build, folder)
    declining(build, folder)
