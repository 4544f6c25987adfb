"""`serve --follow-mesos`, against a mock master."""
import base64
import json
import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import ProgramTest, wait_until


def scalars(**amounts):
    return [{"name": name, "type": "SCALAR", "scalar": {"value": value}, "allocation_info": {"role": "eng"}} for name, value in amounts.items()]


def status(name, state, at):
    return {"task_id": {"value": name}, "state": state, "timestamp": at}


def task(name, cpus, *statuses):
    return {"task_id": {"value": name}, "framework_id": {"value": "f1"}, "agent_id": {"value": "a1"}, "user": name, "resources": scalars(cpus=cpus),
            "state": statuses[-1][0] if statuses else "TASK_STAGING", "statuses": [status(name, *each) for each in statuses]}


def update(name, state, at):
    return {"type": "TASK_UPDATED", "task_updated": {"framework_id": {"value": "f1"}, "state": state, "status": status(name, state, at)}}


class MasterHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, code, body=b"", **headers):
        self.send_response(code)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        master, call = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))["type"]
        if self.path != "/api/v1" or self.headers["Authorization"] != "Basic " + base64.b64encode(b"audit:hush-hush").decode():
            self.reply(401)
        elif master.leader:
            self.reply(307, Location=f"//127.0.0.1:{master.leader.server_port}/api/v1")  # Mesos leaves the scheme out
        elif call == "SUBSCRIBE":
            self.stream(master)
        else:
            self.reply(200, json.dumps({"type": call, **master.answers[call]}).encode())

    def stream(self, master):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.close_connection = True
        master.messages = messages = queue.Queue()
        heartbeat_s = 15 if master.heartbeats_s.empty() else master.heartbeats_s.get()
        message = {"type": "SUBSCRIBED", "subscribed": {"heartbeat_interval_seconds": heartbeat_s, "get_state": {
            "get_tasks": master.tasks,
            "get_frameworks": {"frameworks": [{"framework_info": {"id": {"value": "f1"}, "name": "spark", "user": "root", "roles": ["eng"]}}]},
            "get_agents": {"agents": [{"agent_info": {"id": {"value": "a1"}}, "total_resources": scalars(cpus=16)}]}}}}
        master.subscriptions += 1
        while message:
            text = json.dumps(message).encode()
            record = b"%d\n%s" % (len(text), text)
            for chunk in (record[:1], record[1:9], record[9:]):  # chunks need not end where records do
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            message = messages.get()


class Master(ThreadingHTTPServer):
    def __init__(self, leader=None):
        super().__init__(("127.0.0.1", 0), MasterHandler)
        self.leader, self.tasks, self.subscriptions = leader, {}, 0
        self.heartbeats_s = queue.Queue()  # each is promised to one coming stream
        self.answers = {"GET_WEIGHTS": {"get_weights": {"weight_infos": [{"role": "eng", "weight": 2.0}]}},
                        "GET_QUOTA": {"get_quota": {"status": {"configs": [{"role": "eng", "limits": {"cpus": {"value": 12}}}]}}}}
        threading.Thread(target=self.serve_forever, daemon=True).start()


class FollowMesos(ProgramTest):
    def master(self, leader=None):
        master = self.enterContext(Master(leader))
        self.addCleanup(master.shutdown)
        return master

    def follow(self, master, credentials="audit hush-hush"):
        self.write("credentials", credentials)
        return self.serve("--follow-mesos", f"http://127.0.0.1:{master.server_port}", "--mesos-credentials", "credentials", "--poll-every", "0.1")

    def used(self):
        return {row["user"]: row["used"].get("cpus") for row in self.json("usage")["rows"]}

    def test_it_follows_the_leader_and_records_tasks_weights_and_quota(self):
        start = int(time.time()) - 1000
        leader = self.master()
        leader.tasks = {"tasks": [task("early", 2, ("TASK_RUNNING", start))]}
        daemon = self.follow(self.master(leader))
        wait_until(lambda: leader.subscriptions)
        for message in ({"type": "HEARTBEAT"}, {"type": "TASK_ADDED", "task_added": {"task": task("late", 3)}},
                        update("late", "TASK_RUNNING", start + 100), update("late", "TASK_FINISHED", start + 300), update("early", "TASK_KILLED", start + 500)):
            leader.messages.put(message)
        wait_until(lambda: self.used() == {"early": 1000, "late": 600})
        wait_until(lambda: daemon.get("/v1/policy").json.get("roles", {}).get("eng", {}).get("weight") == 2)
        self.assertIn("cpus:12", daemon.get("/v1/policy").json["roles"]["eng"]["limit"])
        leader.answers["GET_WEIGHTS"] = {"get_weights": {"weight_infos": [{"role": "eng", "weight": 5.0}]}}
        wait_until(lambda: daemon.get("/v1/policy").json["roles"]["eng"]["weight"] == 5)
        self.assertIn("fairledger_mesos_connected 1", daemon.get("/metrics").text)
        self.assertNotIn("hush", daemon.log.read_text() + self.output("log") + self.output("info"))
        self.output("verify")

    def test_each_break_is_a_gap_and_no_task_counts_twice(self):
        start = int(time.time()) - 1000
        master = self.master()
        master.tasks = {"tasks": [task("long", 1, ("TASK_RUNNING", start))],
                        "completed_tasks": [task("done", 1, ("TASK_RUNNING", start), ("TASK_FINISHED", start + 10))]}
        daemon = self.follow(master)
        wait_until(lambda: master.subscriptions == 1)
        master.heartbeats_s.put(0.1)
        master.messages.put(None)  # it hangs up, and the next stream falls silent
        wait_until(lambda: master.subscriptions == 3)
        wait_until(lambda: len(self.logged("gap")) == 2)
        self.assertEqual(daemon.stop(), 0)
        end = time.time()
        master.tasks["completed_tasks"].append(task("long", 1, ("TASK_RUNNING", start), ("TASK_FINISHED", end)))
        master.tasks["tasks"] = []
        self.follow(master)
        gaps = wait_until(lambda: len(gaps := self.logged("gap")) == 3 and gaps)
        self.assertIn("heartbeats", gaps[1]["reason"])
        self.assertIn("not running", gaps[2]["reason"])
        self.assertEqual(self.used()["done"], 10)
        self.assertAlmostEqual(self.used()["long"], end - start, places=3)
        self.output("verify")

    def test_a_task_whose_agent_returns_is_charged_but_for_its_absence(self):
        start = int(time.time()) - 1000
        master = self.master()
        running = task("service", 10, ("TASK_RUNNING", start))
        master.tasks = {"tasks": [running]}
        self.follow(master)
        wait_until(lambda: master.subscriptions)
        agent = {"agent_info": {"id": {"value": "a1"}}, "total_resources": scalars(cpus=16), "registered_time": {"nanoseconds": (start + 300) * 10**9}}
        leaving = [update("service", "TASK_UNREACHABLE", start + 100), {"type": "AGENT_REMOVED", "agent_removed": {"agent_id": {"value": "a1"}}}]
        returning = [{"type": "TASK_ADDED", "task_added": {"task": running}}, {"type": "AGENT_ADDED", "agent_added": {"agent": agent}},
                     update("service", "TASK_FINISHED", start + 900)]
        for messages, used in ((leaving, 1000), (returning, 7000)):
            for message in messages:
                master.messages.put(message)
            wait_until(lambda: self.used() == {"service": used})
        first = {"type": "SUBSCRIBED", "subscribed": {"get_state": {"get_tasks": master.tasks}}}
        self.write("stream.json", "".join(json.dumps(message) + "\n" for message in [first, *leaving, *returning]))
        self.output("import", "stream.json", "--ledger", "from-file")
        self.assertEqual(self.json("usage", "--ledger", "from-file")["total"]["used"], {"cpus": 7000})

    def test_wrong_credentials_are_named_and_it_keeps_trying(self):
        daemon = self.follow(self.master(), "audit wrong")
        wait_until(lambda: daemon.log.read_text().count("401") > 1)
        self.assertIn("fairledger_mesos_connected 0", daemon.get("/metrics").text)
