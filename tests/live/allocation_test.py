"""The daemon shares a cluster out, over HTTP and RPC."""
import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support import BUILD, SOURCE, ProgramTest, agent, answer, event, framework, wait_until


class Allocation(ProgramTest):
    def run_tasks(self, daemon, name, role, count):
        daemon.send(framework(name, role), who=name)
        for number in range(count):
            while "cpus" not in (offer := daemon.offers(name, who=name)[0])["resources"]:
                daemon.send(answer(offer, refuse_seconds=0), who=name)
            daemon.send(answer(offer, {"task": f"{name}{number}", "resources": "cpus:1"}, refuse_seconds=0), who=name)
            daemon.send(event("task_ended", task=f"{name}{number}"), who=name)
        daemon.send(event("framework_removed", framework=name), who=name)

    def test_frameworks_on_both_fronts_share_while_the_policy_changes(self):
        daemon = self.serve_fast("--set", "offers.chunk=cpus:2")
        self.assertEqual(daemon.rpc("send", events=[agent(f"a{n}") for n in range(4)]).returncode, 0)
        examples = [self.start(args=[BUILD / "examples/framework", daemon.socket, name, "batch", "200"], stdout=subprocess.PIPE, text=True)
                    for name in ("rpc1", "rpc2")]
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(self.run_tasks, daemon, *each, 30) for each in (("spark", "eng/analytics"), ("flink", "ops"))]
            for patch in ({"offers": {"chunk": "cpus:1"}}, {"roles": {"ops": {"weight": 3}}}):
                self.assertEqual(daemon.call("PATCH", "/v1/policy?reason=trial", json.dumps(patch)).status, 200)
            for client in clients:
                client.result()
        for example in examples:
            self.assertEqual(sum(int(line.split()[1]) for line in example.stdout), 200)
            self.assertEqual(example.wait(), 0)

        self.assertEqual(daemon.get("/v1/policy", "viewer").json["roles"], {"ops": {"weight": 3}})
        self.assertEqual(json.loads(daemon.rpc("policy").stdout), daemon.get("/v1/policy").json)
        self.assertEqual([(each["actor"], each["reason"]) for each in self.logged("policy_changed")[1:]], [("ops", "trial")] * 2)
        self.output("verify")
        rows = daemon.get("/v1/usage?by=role", "viewer").json["rows"]
        self.assertEqual({row["role"]: row["jobs"] for row in rows if row["role"] != "batch"}, {"eng/analytics": 30, "ops": 30})
        for command in ("usage", "audit", "status"):
            self.assertEqual(daemon.get(f"/v1/{command}", "viewer").json, self.json(command))
        self.assertEqual(daemon.get("/v1/explain?cycle=1", "viewer").json, self.json("explain", "--cycle", 1))
        self.assertEqual(daemon.get("/v1/log", "viewer").text, self.output("log"))
        self.assertEqual(daemon.call("POST", "/v1/replay", '{"set": ["offers.chunk=50%"]}', "viewer").json,
                         self.json("replay", "--set", "offers.chunk=50%"))

    def test_it_needs_nothing_but_a_folder_and_the_curl_example_works(self):
        daemon = self.serve(with_tokens=False)
        token = daemon.ledger / "operator.token"
        self.assertEqual(token.stat().st_mode & 0o777, 0o600)
        self.assertIn("eng", subprocess.check_output([SOURCE / "examples/round.sh", token, daemon.url], text=True).split("Usage")[1])
        self.assertGreaterEqual(self.json("usage")["total"]["used"]["cpus"], 2)

    def test_a_subscriber_is_pushed_its_offers_and_rescissions(self):
        daemon = self.serve_fast()
        daemon.send(framework("spark", "eng/analytics"))
        updates = map(json.loads, self.start(**daemon.rpc_command("listen", "spark", who="spark"), stdout=subprocess.PIPE).stdout)
        self.assertTrue(next(updates)["isComplete"])
        daemon.send(agent("a1"))
        offer = next(updates)["offers"][0]["offer"]
        self.assertEqual((offer["agent"], offer["resources"][0]), ("a1", {"kind": "cpus", "amount": "8000"}))
        daemon.send(event("agent_removed", agent="a1"))
        self.assertEqual(next(updates)["rescinded"], [{"offer": offer["id"], "framework": "spark", "reason": "agentChanged"}])

    def test_a_client_that_stops_reading_holds_nobody_up(self):
        daemon = self.serve_fast("--set", "offers.timeout_s=0.2", "--set", "offers.chunk=50%")
        listener = self.start(**daemon.rpc_command("listen", "spark"), stdout=subprocess.PIPE)
        listener.stdout.readline()
        listener.send_signal(signal.SIGSTOP)
        daemon.send(framework("spark", "eng/analytics"), *(agent(f"a{n}") for n in range(2000)))
        first = daemon.offers("spark")[0]["offer"]
        daemon.send(framework("flink", "ops"))
        self.assertTrue(daemon.offers("flink"))
        self.assertIn((first, "timeout"), [(each["offer"], each["reason"]) for each in self.logged("offer_rescinded")])

    def test_a_bad_event_refuses_its_whole_request(self):
        daemon = self.serve_fast()
        self.assert_refused(daemon.post(agent("a1"), agent("a2"), agent("a1")), 400, "line 3", "a1")
        self.assert_refused(daemon.call("POST", "/v1/events", json.dumps(agent("a1")) + "\n\n{"), 400, "line 3")
        self.assertIn("bad input: event 2", daemon.rpc("send", events=[agent("a1"), agent("a1")]).stderr)
        self.assert_refused(daemon.call("PATCH", "/v1/policy", '{"offers": {"chunck": "agent"}}'), 400, "chunck")
        daemon.send(agent("a2"))
        self.assertEqual([each["agent"] for each in self.logged("agent_added")], ["a2"])
        self.output("verify")

    def test_tasks_offers_and_filters_survive_a_restart(self):
        daemon = self.serve_fast()
        daemon.send(agent("a1"), agent("a2"), agent("a3"), framework("spark", "eng/analytics"))
        taken, refused, kept = daemon.offers("spark")
        daemon.send(answer(taken, {"task": "t", "resources": "cpus:8;mem:8192"}), answer(refused, refuse_seconds=3600))
        self.assertEqual(daemon.stop(), 0)
        daemon = self.serve_fast()
        self.assertEqual(daemon.offers("spark"), [kept])
        daemon.send(answer(kept, refuse_seconds=3600), event("task_ended", task="t"))
        self.assertEqual([offer["agent"] for offer in daemon.offers("spark")], [taken["agent"]])
        self.assertEqual(len(self.logged("downtime")), 1)
        self.output("verify")

    def test_the_ledger_does_not_grow_while_nothing_happens(self):
        daemon = self.serve_fast()
        daemon.send(agent("a1"), framework("spark", "eng/analytics"))
        daemon.send(answer(daemon.offers("spark")[0], refuse_seconds=3600))
        self.assertEqual(daemon.offers("spark", wait_s=0.5), [])
        before = self.json("info")["ledger"]
        self.assertEqual(daemon.offers("spark", wait_s=1.5), [])
        self.assertEqual(self.json("info")["ledger"], before)

    def test_time_goes_on_when_the_clock_is_behind_the_journal(self):
        tomorrow = int(time.time()) + 86400
        self.output("run", "-", "--script", input=json.dumps({"t": tomorrow, **agent("a1")}))
        daemon = self.serve_fast()
        daemon.send(framework("spark", "eng/analytics"))
        daemon.send(answer(daemon.offers("spark")[0], refuse_seconds=0.1))
        self.assertTrue(daemon.offers("spark"))
        times = [each["t"] for each in self.whole_log()]
        self.assertEqual(times, sorted(times))
        self.output("verify")

    def test_imports_go_on_beside_a_daemon_of_observed_history(self):
        daemon = self.serve("--observed")
        header = "job,user,role,submit,start,end,cpus\n"
        self.assertEqual(daemon.call("POST", "/v1/import?tz=UTC", header + "1,ada,eng,0,0,3600,2\n").status, 200)
        self.output("import", "-", input=header + "2,ada,eng,0,0,3600,3\n")
        self.assert_refused(daemon.call("POST", "/v1/import", header + "3,ada,eng,0,50,10,3\n"), 400, ":2")
        self.assertEqual(daemon.get("/v1/usage").json["total"]["used"], {"cpus": 5 * 3600})
        self.assertEqual(daemon.call("PATCH", "/v1/policy", '{"roles": {"eng": {"weight": 2}}}').status, 200)
        self.assertEqual(daemon.get("/v1/policy").json["roles"], {"eng": {"weight": 2}})
        self.assertEqual(daemon.get("/v1/usage").json["total"]["used"], {"cpus": 5 * 3600})
        self.assert_refused(daemon.post(agent("a1")), 400, "observed")

    def test_promtool_accepts_the_metrics(self):
        daemon = self.serve_fast()
        daemon.send(agent("a1"), framework("spark", 'odd"\\role'))
        daemon.send(answer(daemon.offers("spark")[0], {"task": "t", "resources": "cpus:2"}, refuse_seconds=3600))
        text = daemon.get("/metrics", "viewer").text
        checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
        self.assertEqual((checked.returncode, checked.stderr), (0, ""))
        for line in ("fairledger_offers_total 1", "fairledger_events_total 3", r'fairledger_role_share_ratio{role="odd\"\\role"} 0.25'):
            self.assertIn(line, text.splitlines())
        wait_until(lambda: f"fairledger_ledger_records {self.json('info')['ledger']['size']}\n" in daemon.get("/metrics").text)

    def test_under_slurms_scheduler_a_framework_hears_of_a_preemption(self):
        daemon = self.serve_fast("--set", "queue.scheduler=slurm", "--set", "slurm.PreemptType=preempt/qos", "--set", "slurm.PreemptMode=REQUEUE")
        daemon.call("PATCH", "/v1/policy", '{"slurm": {"QOS": {"High": {"preempt": "normal"}}}}').json
        self.assertEqual(daemon.get("/v1/policy").json["slurm"]["qos"], {"high": {"Preempt": "normal"}})
        self.assert_refused(daemon.call("PATCH", "/v1/policy", '{"slurm": {"PreemptMode": "GANG"}}'), 400, "not modelled")
        job = {"framework": "f", "role": "r", "resources": "cpus:8"}
        daemon.send(agent("a"), framework("f", "r"), event("job_submitted", job="low", **job))
        daemon.send(answer(daemon.offers("f")[0], {"task": "t", "job": "low", "resources": "cpus:8"}))
        daemon.send(event("job_submitted", job="urgent", qos="high", **job))
        news = daemon.get("/v1/offers?framework=f&wait_s=30").json
        self.assertEqual([each["job"] for each in news["offers"][0]["jobs"] + news["preempted"]], ["urgent", "low"])
        daemon.send(event("job_submitted", job="low", **job))
        self.assertNotIn("preempted", daemon.get("/v1/offers?framework=f").json)
        self.output("verify")
