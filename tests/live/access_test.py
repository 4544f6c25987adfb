"""Who may do what, and the daemon's limits."""
import re
import signal
import socket
import ssl
import subprocess

import yaml
from support import SECRETS, SOURCE, TOKENS, ProgramTest, agent, answer, event, framework, wait_until


class Access(ProgramTest):
    def sent_events(self):
        """Without the cycles, which come on the daemon's own clock."""
        return [each for each in self.whole_log() if each["type"] != "cycle"]

    def test_a_framework_keeps_to_what_its_token_names(self):
        daemon = self.serve_fast("--set", "offers.chunk=50%")
        daemon.send(agent("a1"), framework("spark", "eng/analytics"), framework("flink", "ops"))
        ours, theirs = daemon.offers("spark", who="spark")[0], daemon.offers("flink", who="flink")[0]
        daemon.send(event("job_submitted", job="theirs", framework="flink", role="ops", resources="cpus:1"),
                    answer(theirs, {"task": "theirs", "resources": "cpus:1"}, keep="cpus:1"), who="flink")
        task = {"task": "t", "resources": "cpus:1"}
        before = self.sent_events()
        for forbidden in (
                event("policy_changed", patch={"offers": {"chunk": "agent"}}), agent("a2"), event("agent_removed", agent="a1"),
                answer(theirs), answer(theirs, task), event("framework_removed", framework="flink"), event("suppress", framework="flink"),
                event("task_ended", task="theirs"), event("job_cancelled", job="theirs"), framework("other", "eng/analytics"),
                event("framework_updated", framework="spark", roles=["ops"]), event("framework_updated", framework="spark", roles=["eng"]),
                event("job_submitted", job="j", framework="spark", role="eng/analytics", user="u2", resources="cpus:1"),
                answer(ours, task | {"user": "u2"}), answer(ours, task, user="u2"), answer(ours, task | {"job": "theirs"}),
                answer(ours, keep="cpus:1", user="u2"), answer(ours, user="u2"), answer(ours) | {"role": "ops"},
                event("revive", framework="spark", role="ops"), event("suppress", framework="spark", role="ops"),
                event("framework_added", framework="spark", roles=["eng/analytics"], user="u2")):
            self.assert_refused(daemon.post(event("revive", framework="spark"), forbidden, who="spark"), 403, "line 2")
            self.assertIn("forbidden", daemon.rpc("send", events=[forbidden], who="spark").stderr)
        self.assert_refused(daemon.get("/v1/offers?framework=flink", "spark"), 403)
        self.assertIn("forbidden", daemon.rpc("listen", "flink", who="spark").stderr)
        self.assertIn("forbidden", daemon.rpc("send", events=[agent("a2")], who="viewer").stderr)
        self.assertIn("forbidden", daemon.rpc("policy", who="unknown").stderr)
        self.assertEqual(self.sent_events(), before)
        daemon.send(answer(ours, task | {"user": "u1"}), who="spark")

    def test_every_route_is_as_the_openapi_file_says(self):
        daemon = self.serve_fast()
        paths = yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text())["paths"]
        described = {(method.upper(), path): operation for path, methods in paths.items() for method, operation in methods.items()}
        routed = re.findall(r'\{"([A-Z]+)",\s+"(/[^"]*)"', (SOURCE / "daemon/http/routes.cc").read_text())
        self.assertCountEqual(described, routed)
        for (method, path), operation in described.items():
            with self.subTest(path):
                self.assertCountEqual(daemon.call("DELETE", path).headers["Allow"].split(", "), map(str.upper, paths[path]))
                allowed = operation["x-access"]
                for who, access in ((None, None), ("unknown", None), ("viewer", "reader"), ("spark", "framework"), ("ops", "operator")):
                    status = daemon.call(method, path + "?nonsense=1", who=who).status
                    self.assertEqual(status, 400 if "anyone" in allowed or access in allowed else 403 if access else 401, who)
                taken = re.search(r'takes ([^"<]*)', daemon.call(method, path + "?nonsense=1").text)[1]
                names = [each.get("name") or each["$ref"].split("/")[-1] for each in operation.get("parameters", []) if each.get("in") != "header"]
                self.assertCountEqual(taken.replace("-", "_").split(", "), names or ["none"])
        self.assertEqual(daemon.get("/v2/usage").status, 404)

    def test_secrets_are_in_no_log_and_no_ledger(self):
        daemon = self.serve_fast()
        daemon.call("PATCH", "/v1/policy", '{"offers": {"chunk": "50%"}}')
        daemon.send(framework("spark", "eng/analytics"), who="spark", key="k")
        self.assert_refused(daemon.get(f"/v1/usage?token={SECRETS['viewer']}", who=None), 401)
        self.write("tokens.toml", TOKENS.replace('"\naccess = "reader"', '\naccess = "reader"'))
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "stay as they were" in daemon.log.read_text())
        self.assertEqual(daemon.get("/v1/policy", "viewer").status, 200)
        for file in [daemon.log, *filter(lambda path: path.is_file(), daemon.ledger.rglob("*"))]:
            self.assertNotIn(b"secret-of", file.read_bytes(), file)

    def test_a_hangup_rereads_the_tokens(self):
        daemon = self.serve()
        self.write("tokens.toml", TOKENS.replace(SECRETS["viewer"], "another-secret-0123456789"))
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: daemon.get("/v1/policy", "another-secret-0123456789").status == 200)
        self.assert_refused(daemon.get("/v1/policy", "viewer"), 401)

    def test_a_tokens_file_that_others_can_read_is_refused(self):
        self.write("tokens.toml", TOKENS, 0o644)
        done = self.run_program("serve", "--listen", "127.0.0.1:0", "--tokens", "tokens.toml")
        self.assertEqual(done.returncode, 2)
        self.assertIn("chmod", done.stderr)
        self.assertFalse((self.folder / "ledger").exists())

    def test_tls_and_the_refusal_of_plain_http_beyond_loopback(self):
        subprocess.run("openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test "
                       "-addext subjectAltName=IP:127.0.0.1".split(), cwd=self.folder, check=True, capture_output=True)
        daemon = self.serve("--tls-cert", "cert.pem", "--tls-key", "key.pem")
        with self.assertRaises(OSError):
            daemon.get("/healthz")
        daemon.tls = ssl.create_default_context(cafile=self.folder / "cert.pem")
        self.assertEqual(daemon.send(agent("a1"))["events"], 1)
        # No machine has this address, which is kept for documentation.
        self.assertIn("--allow-plain-http", self.run_program("serve", "--ledger", "other", "--listen", "192.0.2.1:7420").stderr)


class Limits(ProgramTest):
    def test_a_large_body_is_refused_before_it_is_sent(self):
        daemon = self.serve()
        self.assert_refused(daemon.call("POST", "/v1/events", headers={"Content-Length": str(1 << 30)}), 413)
        self.assert_refused(daemon.call("POST", "/v1/events", (b" " * (1 << 20) for _ in range(17))), 413)
        self.assert_refused(daemon.call("GET", "/healthz", headers={"Padding": "x" * 20_000}), 431)

    def test_connections_are_limited_and_idle_ones_closed(self):
        daemon = self.serve("--max-connections", "2", "--idle-timeout", "3s")
        idle = [self.enterContext(socket.create_connection(daemon.address, 60)) for _ in range(2)]
        reply = daemon.get("/healthz", None)
        if reply.status != 200:  # on a slow host, the others have had their second to show a token
            self.assert_refused(reply, 429, "2 connections")
        self.assertEqual([each.recv(1) for each in idle], [b"", b""])
        wait_until(lambda: daemon.get("/healthz").status == 200)

    def test_queries_are_limited_and_hold_up_no_cycle(self):
        daemon = self.serve_fast("--max-queries", "1")
        daemon.send(agent("a1"), framework("spark", "eng"), *(
            event("job_submitted", job=f"j{n}", framework="spark", role="eng", resources="cpus:1", duration_s=n + 1) for n in range(20_000)))
        slow = daemon.connect()
        slow.request("POST", "/v1/replay?noise=100", headers={"Authorization": f"Bearer {SECRETS['viewer']}"})
        self.assert_refused(wait_until(lambda: (reply := daemon.get("/v1/usage")).status != 200 and reply), 429, "queries")
        daemon.send(answer(daemon.offers("spark")[0], refuse_seconds=0))
        self.assertTrue(daemon.offers("spark"))
        self.assert_refused(daemon.get("/v1/usage"), 429)
        self.assertEqual([daemon.get(path).status for path in ("/", "/v1/status")], [200, 200])
        slow.close()
        wait_until(lambda: daemon.get("/v1/usage").status == 200)
