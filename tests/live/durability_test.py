"""What the daemon has acknowledged is there, once, whatever happens to it."""
import http.client
import itertools
import json
import random
import resource
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support import PROGRAM, ProgramTest, agent, answer, event, framework, wait_until

GONE = (OSError, http.client.HTTPException)


def job(name):
    return event("job_submitted", job=name, framework="flink", role="ops", resources="cpus:1")


class Durability(ProgramTest):
    def setUp(self):
        super().setUp()
        self.is_over = threading.Event()

    def insisting(self, call):
        """Repeats a call until some daemon answers it."""
        while True:
            try:
                return call(self.daemon)
            except GONE:
                time.sleep(0.005)

    def submit_until_over(self, client, acknowledged):
        for number in itertools.takewhile(lambda _: not self.is_over.is_set(), itertools.count()):
            name = f"{client}-{number}"  # a second copy of this batch would be taken, were it not for its key
            self.insisting(lambda daemon: daemon.send(job(name), event("job_cancelled", job=name), key=name))
            acknowledged.append(name)

    def decline_until_over(self, held):
        while not self.is_over.is_set():
            for offer in self.insisting(lambda daemon: daemon.offers("spark", wait_s=0.1)):
                held.append(offer)
                self.insisting(lambda daemon: daemon.send(answer(offer, refuse_seconds=0), key=f"offer-{offer['offer']}"))

    def listen_until_over(self, pushed, pool):
        def collect(lines):
            for update in (json.loads(line) for line in lines if line.endswith("\n")):
                pushed.extend((int(each["offer"]["id"]), each["offer"]["agent"]) for each in update.get("offers", []))

        while not self.is_over.is_set():
            daemon = self.daemon
            with subprocess.Popen(**daemon.rpc_command("listen", "spark"), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as listener:
                collecting = pool.submit(collect, listener.stdout)
                wait_until(lambda: self.daemon is not daemon or self.is_over.is_set(), patience_s=120)
                listener.kill()
                collecting.result()

    def test_nothing_is_lost_or_doubled_over_fifty_kills(self):
        dice = random.Random(1)
        self.daemon = self.serve_fast()
        self.daemon.send(agent("a1"), agent("a2"), framework("spark", "eng"), framework("flink", "ops"), event("suppress", framework="flink"))
        acknowledged, held, pushed = [], [], []
        with ThreadPoolExecutor(8) as pool:
            clients = [pool.submit(self.submit_until_over, name, acknowledged) for name in "abc"]
            clients += [pool.submit(self.decline_until_over, held), pool.submit(self.listen_until_over, pushed, pool)]
            try:
                for _ in range(50):
                    before = [len(seen) for seen in (acknowledged, held, pushed)]
                    wait_until(lambda: all(len(seen) > size for seen, size in zip((acknowledged, held, pushed), before)))
                    time.sleep(dice.uniform(0, 0.1))
                    self.daemon.stop(signal.SIGKILL)
                    self.daemon = self.serve_fast()
            finally:
                self.is_over.set()
            for client in clients:
                client.result()
        self.assertEqual(Counter(each["job"] for each in self.logged("job_submitted")), Counter(acknowledged))
        journaled = {offer["offer"]: offer for offer in self.json("offers")["offers"]}
        self.assertEqual([journaled.get(offer["offer"]) for offer in held], held)
        self.assertEqual([(offer, journaled[offer]["agent"]) for offer, _ in pushed], pushed)
        self.output("verify")

    def test_a_key_applies_once_and_only_with_its_own_body(self):
        daemon = self.serve()
        first = daemon.send(agent("a1"), key="k")
        self.assertEqual(daemon.send(agent("a1"), key="k"), first)
        daemon.stop(signal.SIGKILL)
        daemon = self.serve()
        self.assertEqual(daemon.send(agent("a1"), key="k"), first)
        self.assert_refused(daemon.post(agent("a2"), key="k"), 400, "key")
        daemon.send(framework("spark", "eng/analytics"), who="spark", key="k")
        self.assertEqual(len({daemon.rpc("send", "k", events=[agent("a3")]).stdout for _ in range(2)}), 1)
        self.assertEqual([each["agent"] for each in self.logged("agent_added")], ["a1", "a3"])

    def test_a_disk_that_takes_no_more_stops_it_with_all_that_was_acknowledged(self):
        daemon = self.serve()
        daemon.send(agent("a0"))
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
        replies = ((f"a{number}", daemon.post(agent(f"a{number}"))) for number in itertools.count(1))
        acknowledged = [name for name, _ in itertools.takewhile(lambda each: each[1].status == 200, replies)]
        self.assertEqual(daemon.process.wait(60), 1)
        self.assertIn("could not be written", daemon.log.read_text())
        self.serve().send(agent("later"))
        self.assertEqual([each["agent"] for each in self.logged("agent_added")][1:len(acknowledged) + 1], acknowledged)
        self.assertGreater(len(acknowledged), 10)
        self.output("verify")

    def test_readers_and_backups_see_all_that_was_acknowledged_beside_a_busy_daemon(self):
        daemon = self.serve_fast()
        sizes = [daemon.send(framework("flink", "ops"))["size"]]
        padding = "x" * 200  # so that logs are flushed and deleted meanwhile

        def load():
            for batch in itertools.takewhile(lambda _: not self.is_over.is_set(), itertools.count()):
                names = [f"{batch}-{number}{padding}" for number in range(200)]
                sizes.append(daemon.send(*map(job, names), *(event("job_cancelled", job=name) for name in names))["size"])

        with ThreadPoolExecutor() as pool:
            loading = pool.submit(load)
            try:
                while len(sizes) < 400 and not loading.done():
                    known = sizes[-1]
                    self.assertGreaterEqual(self.json("offers", "--from", "2100-01-01")["ledger"]["size"], known)
                known = sizes[-1]
                self.output("backup", "copy")
            finally:
                self.is_over.set()
            loading.result()
        copied = self.json("verify", "--ledger", "copy")["ledger"]
        self.assertGreaterEqual(copied["size"], known)
        self.assertEqual(self.json("status", "--as-of", copied["size"])["ledger"], copied)
        self.serve(ledger="copy").send(agent("restored"))

    def test_a_second_daemon_is_refused(self):
        daemon = self.serve()
        second = self.run_program("serve", "--listen", "127.0.0.1:0")
        self.assertEqual(second.returncode, 1)
        self.assertIn("in use by another daemon", second.stderr)
        self.assertEqual(daemon.rpc("send", events=[agent("a1")]).returncode, 0)

    def test_a_second_import_waits_for_a_ledger_that_is_being_created(self):
        command = {"args": [PROGRAM, "import", "-", "--ledger", "ledger"], "cwd": self.folder, "text": True,
                   "stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        first = self.start(**command)
        wait_until((self.folder / "ledger/store.unfinished").exists)
        second = self.start(**command)
        second.stdin.write("job,start,end,cpus\nb,100,200,2\n")
        second.stdin.close()
        self.assertRaises(subprocess.TimeoutExpired, second.wait, 0.5)
        first.communicate("job,start,end,cpus\na,100,200,1\n")
        self.assertEqual((first.returncode, second.wait()), (0, 0))
        self.assertEqual(self.json("usage")["total"]["used"], {"cpus": 300})
