"""Runs the built program and its daemon as a user would, in a folder of their own."""
import http.client
import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from collections import namedtuple
from pathlib import Path
from urllib.parse import urlsplit

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_FOLDER", SOURCE / "build"))
PROGRAM = BUILD / "fairledger"

SECRETS = {name: f"secret-of-{name}-0123456789" for name in ("ops", "viewer", "spark", "flink")}
TOKENS = f"""
[[tokens]]
name = "ops"
secret = "{SECRETS['ops']}"
access = "operator"

[[tokens]]
name = "viewer"
secret = "{SECRETS['viewer']}"
access = "reader"

[[tokens]]
name = "spark"
secret = "{SECRETS['spark']}"
access = "framework"
framework = "spark"
roles = ["eng/analytics"]
users = ["u1"]

[[tokens]]
name = "flink"
secret = "{SECRETS['flink']}"
access = "framework"
framework = "flink"
roles = ["ops"]
"""


def wait_until(probe, patience_s=60):
    """The first result of `probe` that is true."""
    deadline = time.monotonic() + patience_s
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError("waited in vain")
        time.sleep(0.01)
    return result


def event(kind, **fields):
    return {"type": kind, **fields}


def agent(name, resources="cpus:8;mem:8192"):
    return event("agent_added", agent=name, resources=resources)


def framework(name, role):
    return event("framework_added", framework=name, roles=[role])


def answer(offer, *tasks, **fields):
    """An accept of these tasks, or with none a decline."""
    fields |= {key: offer[key] for key in ("framework", "role", "agent")} | {"offers": [offer["offer"]]}
    return event("accept", tasks=list(tasks), **fields) if tasks else event("decline", **fields)


def lines_of(events):
    return "".join(json.dumps(each) + "\n" for each in events)


class Reply(namedtuple("Reply", "status text headers")):
    @property
    def json(self):
        assert self.status == 200, self
        return json.loads(self.text)


class Daemon:
    def __init__(self, folder, flags, ledger="ledger", **options):
        self.ledger, self.log, self.tls = folder / ledger, folder / "daemon.log", None
        listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        with open(self.log, "a") as log:
            self.process = subprocess.Popen([PROGRAM, "serve", "--ledger", ledger, *listen, *flags], cwd=folder, stderr=log, **options)
        facts = wait_until(self.announcement)
        self.url, self.socket = facts["url"], facts["socket"]
        self.address = (urlsplit(self.url).hostname, urlsplit(self.url).port)

    def announcement(self):
        assert self.process.poll() is None, self.log.read_text()
        file = self.ledger / "fairledger.daemon"
        facts = dict(line.partition(" ")[::2] for line in file.read_text().splitlines()) if file.exists() else {}
        return facts if facts.get("pid") == str(self.process.pid) else None

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(*self.address, timeout=120, context=self.tls)
        return http.client.HTTPConnection(*self.address, timeout=120)

    def call(self, method, target, body=None, who="ops", headers=None):
        headers = ({"Authorization": f"Bearer {SECRETS.get(who, who)}"} if who else {}) | (headers or {})
        connection = self.connect()
        try:
            connection.request(method, target, body.encode() if isinstance(body, str) else body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read().decode(), response.headers)
        finally:
            connection.close()

    def get(self, target, who="ops"):
        return self.call("GET", target, who=who)

    def post(self, *events, who="ops", key=None):
        return self.call("POST", "/v1/events", lines_of(events), who, {"Idempotency-Key": key} if key else {})

    def send(self, *events, **how):
        return self.post(*events, **how).json

    def offers(self, name, wait_s=30, who="ops"):
        return self.get(f"/v1/offers?framework={name}&wait_s={wait_s}", who).json["offers"]

    def rpc_command(self, *words, who=None):
        return {"args": [BUILD / "tests/rpc_client", self.socket, *words], "text": True,
                "env": os.environ | ({"SECRET": SECRETS.get(who, who)} if who else {})}

    def rpc(self, *words, events=(), who=None):
        return subprocess.run(**self.rpc_command(*words, who=who), input=lines_of(events), capture_output=True, timeout=60)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


class ProgramTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text, mode=0o600):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(mode)

    def run_program(self, *words, **options):
        """Adds `--ledger ledger` if none is named."""
        ledger = [] if "--ledger" in words else ["--ledger", "ledger"]
        return subprocess.run([PROGRAM, *map(str, words), *ledger], cwd=self.folder, capture_output=True, text=True, timeout=300, **options)

    def output(self, *words, **options):
        done = self.run_program(*words, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def json(self, *words, **options):
        return json.loads(self.output(*words, "--format", "json", **options))

    def whole_log(self):
        return [json.loads(line) for line in self.output("log").splitlines()]

    def logged(self, kind):
        return [each for each in self.whole_log() if each["type"] == kind]

    def start(self, **command):
        """A process that ends with the test."""
        process = self.enterContext(subprocess.Popen(**command))
        self.addCleanup(process.kill)
        return process

    def serve(self, *flags, with_tokens=True, **options):
        if with_tokens and not (self.folder / "tokens.toml").exists():
            self.write("tokens.toml", TOKENS)
        daemon = Daemon(self.folder, [*flags, *(["--tokens", "tokens.toml"] if with_tokens else [])], **options)
        self.addCleanup(lambda: daemon.process.poll() is None and self.assertEqual(daemon.stop(), 0, daemon.log.read_text()))
        return daemon

    def serve_fast(self, *flags, **options):
        return self.serve("--set", "offers.interval_s=0.02", *flags, **options)

    def assert_refused(self, reply, status, *words):
        self.assertEqual(reply.status, status, reply.text)
        for word in words:
            self.assertIn(word, json.loads(reply.text)["error"])
