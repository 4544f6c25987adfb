"""A well-behaved framework's replies, while one other client does its worst."""
import multiprocessing
import sys
import time
from pathlib import Path

from gauges import megabytes_of, row, table

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
import rude_clients as rude
from support import SECRETS, TOKENS, Daemon, agent, answer, event, framework, lines_of

ROLE, SECONDS = "eng/analytics", 12


def reply_times(daemon, other):
    """Of one batch after the other, for as long as the other client goes on."""
    connection, times, begun = daemon.connect(), [], time.monotonic()
    body = lines_of([event("job_submitted", job="good", framework="flink", role="ops", resources="gpus:1"), event("job_cancelled", job="good")]).encode()
    while other.is_alive() or time.monotonic() - begun < SECONDS:
        sent = time.monotonic()
        connection.request("POST", "/v1/events", body, {"Authorization": f"Bearer {SECRETS['flink']}"})
        reply = connection.getresponse()
        assert reply.read() and reply.status == 200
        times.append(time.monotonic() - sent)
        time.sleep(0.002)
    return sorted(times)


def keep(connections, drip=b""):
    for _ in range(SECONDS // 2):
        time.sleep(2)
        rude.send_to_all(connections, drip)


def subscribe(daemon):
    with rude.many_subscriptions(daemon, "spark") as flood:
        flood.stdout.readline()
        time.sleep(SECONDS / 2)
        flood.kill()


def repeat(call):
    begun = time.monotonic()
    while time.monotonic() - begun < SECONDS:
        call()


def rudeness(_build, folder, _loop_s):
    (folder / "tokens.toml").write_text(TOKENS)
    (folder / "tokens.toml").chmod(0o600)
    daemon = Daemon(folder, ["--tokens", "tokens.toml", "--set", "offers.chunk=task"], preexec_fn=rude.with_few_files)
    daemon.send(framework("spark", ROLE), framework("flink", "ops"), *(agent(f"a{n}", "cpus:32;mem:131072") for n in range(10_000)))
    daemon.send(*(event("job_submitted", job=f"j{n}", framework="spark", role=ROLE, resources="cpus:32" if n < 500 else "gpus:1") for n in range(100_000)))
    foreign = answer(daemon.offers("spark")[0], keep="cpus:1", user="u2")
    table("Another client", "99th percentile", "times quiet", "slowest", "peak memory")
    quiet = None
    for name, act in {
        "is quiet": lambda: None,
        "opens 1,024 idle connections": lambda: keep(rude.idle_connections(daemon, 1024)),
        "submits 10^9 tiny tasks": lambda: daemon.send(rude.tiny_tasks("spark", ROLE), who="spark"),
        "sends batches that are refused midway": lambda: repeat(lambda: daemon.post(*rude.refused_midway("spark"), who="spark")),
        "signs in at a byte every 2 s": lambda: keep(rude.slow_sign_ins(daemon, 1024), b"t"),
        "sends 30 batches of 16 MiB at once": lambda: rude.large_batches(daemon, "spark"),
        "subscribes 10,000 times": lambda: subscribe(daemon),
        "names another's user": lambda: repeat(lambda: daemon.post(foreign, who="spark")),
        "asks for reports": lambda: repeat(lambda: daemon.get("/v1/usage", "viewer").json),
    }.items():
        other = multiprocessing.get_context("fork").Process(target=act)
        other.start()
        times = reply_times(daemon, other)
        assert other.exitcode == 0
        late = times[len(times) * 99 // 100]
        quiet = quiet or late
        row(name, f"{late * 1e3:.1f} ms", f"{late / quiet:.1f}", f"{times[-1] * 1e3:.0f} ms", f"{megabytes_of(daemon.process, 'VmHWM'):.0f} MB")
    daemon.stop()
