"""The recorder at Kubernetes's stated limits, and the scheduler beside kube-scheduler."""
import json
import os
import ssl
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from gauges import measured, megabytes_of, row, table

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
from kubernetes_cluster import Cluster, pod_of
from kubernetes_kubelet import Kubelet, stamp
from support import Daemon, wait_until

NODES, PODS, EVENTS_A_SECOND, MINUTES = 5000, 150_000, 2000, 10


def cpu_seconds(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def real_objects(cluster):
    """A node, and each event of a pod's life, as the real server sends them."""
    cluster.start()
    cluster.add_namespace("space")
    node = cluster.add_node("node-name", 64, {f"example.com/label-{number}": "value" for number in range(15)})
    cluster.start_scheduler()
    pod = pod_of("pod-name", seconds=1, labels={"app": "work", "tier": "batch"})
    pod["spec"]["containers"][0]["env"] = [{"name": f"VARIABLE_{number}", "value": "x" * 30} for number in range(12)]
    with Kubelet(cluster) as kubelet:
        time.sleep(1)
        uid = cluster.add_pod("space", pod)["metadata"]["uid"]
        wait_until(lambda: kubelet.changes and kubelet.changes[-1][1]["status"]["phase"] == "Succeeded")
    cluster.close()
    text_of = lambda each: json.dumps(each, separators=(",", ":")).replace(uid, "pod-uid").replace('"space"', '"space-name"')
    return text_of(node), [text_of(each) for _, each in kubelet.changes]


class StandIn(BaseHTTPRequestHandler):
    """No real server sends this much on two cores. Each new pod takes the place of the oldest, so their number stays."""
    protocol_version, node, life, sent, flows = "HTTP/1.1", "", [], 0, threading.Event()

    def log_message(self, *_):
        pass

    @staticmethod
    def pod(text, number):
        return (text.replace("pod-uid", f"{number * 2654435761 % 2**32:08x}-0000-4000-8000-{number:012}").replace("pod-name", f"worker-{number}")
                .replace("node-name", f"node-{number % NODES}").replace("space-name", f"team-{number % 200}"))

    def do_GET(self):
        kind, query = urlsplit(self.path).path.rpartition("/")[2], parse_qs(urlsplit(self.path).query)
        self.send_response(200)
        if "watch" in query:
            self.send_header("Connection", "close")
            self.end_headers()
            return self.stream() if kind == "pods" else time.sleep(int(query["timeoutSeconds"][0]))
        first, count = int(query.get("continue", [0])[0]), {"pods": PODS, "nodes": NODES, "namespaces": 1}.get(kind, 0)
        make = {"pods": lambda number: self.pod(self.life[-2], number), "nodes": lambda number: self.node.replace("node-name", f"node-{number}"),
                "namespaces": lambda _: '{"kind":"Namespace","metadata":{"name":"kube-system","uid":"bench"}}'}.get(kind)
        metadata = {"resourceVersion": "999999999"} | ({"continue": str(first + 500)} if first + 500 < count else {})
        body = f'{{"kind":"List","metadata":{json.dumps(metadata)},"items":[{",".join(map(make, range(first, min(first + 500, count))))}]}}'.encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self):
        StandIn.watcher = self
        self.flows.wait()
        start, number, born = time.monotonic(), 0, deque()
        recorded = {text[place:place + 20] for text in self.life for place in range(len(text)) if text[place + 10:place + 11] == "T" and text[place + 19:place + 20] == "Z"}

        def at(texts, now, created):
            for old in recorded:
                texts = [text.replace(old, now) for text in texts]
            return [text.replace(f'"creationTimestamp":"{now}"', f'"creationTimestamp":"{created or now}"') for text in texts]

        while self.flows.is_set() and StandIn.watcher is self:
            now, lines = stamp(), []
            new, ended = at(self.life[:-1], now, None), at(self.life[-1:], now, "@created")[0]
            for _ in range(20):
                born.append(now)
                lines += [("MODIFIED" if step else "ADDED", self.pod(text, PODS + number)) for step, text in enumerate(new)]
                old = self.pod(ended, number).replace("@created", born.popleft() if number >= PODS else min(recorded))
                lines += [("MODIFIED", old), ("DELETED", old)]
                number += 1
            self.wfile.write("".join(f'{{"type":"{kind}","object":{text}}}\n' for kind, text in lines).encode())
            StandIn.sent += len(lines)
            time.sleep(max(0, start + StandIn.sent / EVENTS_A_SECOND - time.monotonic()))
        time.sleep(3600)


def recorder(build, folder, _loop_s):
    cluster = Cluster(folder / "cluster")
    StandIn.node, StandIn.life = real_objects(cluster)
    server, tls = ThreadingHTTPServer(("127.0.0.1", 0), StandIn), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    kubeconfig = cluster.kubeconfig("bench", {"token": "any"}, server=f"https://127.0.0.1:{server.server_port}")

    def start():
        began = time.monotonic()
        daemon = Daemon(folder, ["--follow-kubernetes", "--kubeconfig", kubeconfig, "--poll-every", "1h"], preexec_fn=lambda: os.sched_setaffinity(0, {0}))
        wait_until(lambda: daemon.log.read_text().count("watching") > daemon.log.read_text().count("stopped") or time.sleep(0.1), 600)
        return daemon, time.monotonic() - began

    table(f"{NODES:,} nodes and {PODS:,} pods of {len(StandIn.life[-2]) / 1000:.1f} kB", "Time", "Peak memory")
    for label in ("listed", "listed again after a restart"):
        daemon, seconds = start()
        wait_until(lambda: f'"jobs": {PODS}' in measured(build / "fairledger", "info", "--format", "json", "--ledger", daemon.ledger)[2] or time.sleep(1), 600)
        time.sleep(5)
        row(label, f"{seconds:.1f} s", f"{megabytes_of(daemon.process, 'VmHWM'):.0f} MB")
        if label == "listed":
            daemon.stop()
    table("Minute", "Events a second", "Of one core", "Memory")
    StandIn.flows.set()
    for minute in range(1, MINUTES + 1):
        sent, cpu = StandIn.sent, cpu_seconds(daemon.process)
        time.sleep(60)
        row(str(minute), f"{(StandIn.sent - sent) / 60:,.0f}", f"{(cpu_seconds(daemon.process) - cpu) / 60:.0%}", f"{megabytes_of(daemon.process, 'VmRSS'):.0f} MB")
    StandIn.flows.clear()
    time.sleep(1)
    print(f"\nPeak memory: {megabytes_of(daemon.process, 'VmHWM'):.0f} MB")
    daemon.stop()
    table("On that ledger", "Time", "Peak memory")
    for command in ("usage", "audit", "verify"):
        seconds, peak, *_ = measured(build / "fairledger", command, "--ledger", daemon.ledger)
        row(f"`{command}`", f"{seconds:.1f} s", f"{peak:.0f} MB")


def bind_all(folder, scheduler, nodes=500, pods=5000):
    """All pods wait before the scheduler starts. The rate is from the first bind to the last."""
    cluster = Cluster(folder / scheduler)
    try:
        cluster.start()
        for team in range(10):
            cluster.add_namespace(f"team-{team}")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: cluster.add_node(f"node-{number}", 16), range(nodes)))
            list(pool.map(lambda number: cluster.add_pod(f"team-{number % 10}", pod_of(f"pod-{number}", schedulerName=scheduler)), range(pods)))
        kubeconfig = cluster.kubeconfig("ours", {"token": cluster.install("scheduler")})
        has_any = lambda test: time.sleep(0.05) or cluster.call("GET", f"/api/v1/pods?limit=1&fieldSelector=spec.nodeName{test}")["items"]
        began = time.monotonic()
        if scheduler == "fairledger":
            cluster.processes[scheduler] = Daemon(folder, ["--schedule-kubernetes", "--kubeconfig", kubeconfig]).process
        else:
            cluster.start_scheduler()
        process = list(cluster.processes.values())[-1]
        times = [wait_until(probe, 120) and time.monotonic() for probe in (lambda: has_any("!%3D"), lambda: not has_any("%3D"))]
        row("kube-scheduler" if scheduler == "default-scheduler" else scheduler, f"{pods / (times[-1] - times[0]):,.0f}", f"{times[-1] - began:.1f} s",
            f"{cpu_seconds(process):.1f} s", f"{megabytes_of(process, 'VmHWM'):.0f} MB")
    finally:
        cluster.close()


def binding(_build, folder, _loop_s):
    table("5,000 pods on 500 nodes", "Binds a second", "From its start to the last", "CPU time", "Peak memory")
    for scheduler in ("default-scheduler", "fairledger"):
        bind_all(folder, scheduler)
