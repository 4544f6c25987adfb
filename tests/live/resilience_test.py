"""No one client stops the daemon, and its reports count up to now."""
import email.utils
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rude_clients as rude
from support import SECRETS, ProgramTest, agent, answer, event, framework, wait_until

HANGING_DISK = """
#include <unistd.h>
#include <sys/syscall.h>
extern "C" int fdatasync(int file) {
  while (access("hang", F_OK) == 0) usleep(10000);
  return syscall(SYS_fdatasync, file);
}
"""


class Connections(ProgramTest):
    def hold(self, connections):
        self.addCleanup(lambda: [each.close() for each in connections])
        return connections

    def test_connections_are_fitted_to_the_limit_on_files(self):
        daemon = self.serve_fast(preexec_fn=rude.with_few_files)
        self.hold(rude.idle_connections(daemon, 1024))
        self.assertEqual(daemon.send(agent("a1"))["events"], 1)
        self.assertEqual(daemon.get("/v1/usage").status, 200)
        self.assertLess(len(os.listdir(f"/proc/{daemon.process.pid}/fd")), 512)

    def test_slow_senders_meet_a_deadline_and_leave_room_for_tokens(self):
        daemon = self.serve("--max-connections", "8", "--idle-timeout", "2s")
        slow = self.hold(rude.slow_sign_ins(daemon, 8))
        self.assertEqual(daemon.send(agent("a1"))["events"], 1)
        wait_until(lambda: time.sleep(0.2) or rude.send_to_all(slow, b"t") == 0, 30)

    def test_one_token_cannot_keep_all_connections(self):
        daemon = self.serve("--max-connections", "8")
        poll = f"GET /v1/offers?wait_s=300 HTTP/1.1\r\nAuthorization: Bearer {SECRETS['spark']}\r\n\r\n".encode()
        self.hold(rude.idle_connections(daemon, 8, poll))
        wait_until(lambda: daemon.get("/v1/offers", "spark").status == 429)
        self.assertEqual(daemon.get("/v1/offers", "flink").status, 200)

    def test_a_response_has_its_date_and_a_target_may_be_a_whole_url(self):
        daemon = self.serve()
        reply = daemon.get(daemon.url + "/v1/status?format=csv")
        self.assertEqual((reply.status, reply.headers["Content-Type"]), (200, "text/csv; charset=utf-8"))
        self.assertRegex(reply.headers["Date"], r"^\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT$")
        self.assertAlmostEqual(email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp(), time.time(), delta=600)
        self.assertIn("Console", daemon.get(daemon.url.upper()).text)


class Work(ProgramTest):
    def test_a_billion_tiny_tasks_hold_nobody_up(self):
        daemon = self.serve_fast("--set", "offers.chunk=task")
        daemon.send(agent("a1", "cpus:8;mem:2000000"), framework("spark", "eng/analytics"), framework("flink", "ops"))
        daemon.send(rude.tiny_tasks("spark", "eng/analytics"), who="spark")
        daemon.send(event("job_submitted", job="j", framework="flink", role="ops", resources="cpus:1"), who="flink")
        self.assertEqual(daemon.offers("flink")[0]["resources"], {"cpus": 1})

    def test_a_cycle_that_would_never_end_is_cut_and_still_verifies(self):
        daemon = self.serve("--set", "offers.chunk=mem:32")
        daemon.send(agent("a1", "mem:1000000000000"), framework("spark", "eng/analytics"))
        self.assertTrue(daemon.offers("spark"))
        self.assertEqual(daemon.stop(), 0)
        self.assertGreater(self.logged("cycle")[0]["cut_after"], 100_000)
        self.output("verify")
        self.assertIn("limit of work", " ".join(self.json("explain", "--cycle", 1)["notes"]))
        self.assertEqual(self.json("replay", "--shadow")["cycles_changed"], 0)
        self.output("run", "-", "--script", "--ledger", "again", input=self.output("log"))
        self.assertEqual(self.json("offers", "--ledger", "again")["offers"], self.json("offers")["offers"])

    def test_a_stuck_allocator_fails_the_health_check_and_still_ends(self):
        subprocess.run("g++ -shared -fPIC -x c++ - -o disk.so".split(), input=HANGING_DISK, text=True, cwd=self.folder, check=True)
        daemon = self.serve("--stuck-after", "1s", env=os.environ | {"LD_PRELOAD": "./disk.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})
        self.assertEqual(daemon.get("/healthz").status, 200)
        self.write("hang", "")
        self.enterContext(socket.create_connection(daemon.address)).sendall(
            f'PATCH /v1/policy HTTP/1.1\r\nAuthorization: Bearer {SECRETS["ops"]}\r\nContent-Length: 2\r\n\r\n{{}}'.encode())
        self.assert_refused(wait_until(lambda: (reply := daemon.get("/healthz", None)).status != 200 and reply), 503, "stuck")
        self.assertEqual(daemon.stop(), 1)

    def test_a_refusal_does_not_read_the_ledger_again(self):
        daemon = self.serve("--set", "offers.interval_s=3600")
        daemon.send(framework("spark", "eng/analytics"), *(
            event("job_submitted", job=f"j{n}", framework="spark", role="eng/analytics", resources="cpus:1") for n in range(20_000)))
        daemon.stop()
        daemon = self.serve("--set", "offers.interval_s=3600")
        bytes_read = lambda: int(Path(f"/proc/{daemon.process.pid}/io").read_text().split()[1])
        before, cancel = bytes_read(), event("job_cancelled", job="j7")
        for batch in (rude.refused_midway("spark"), (cancel, cancel), (cancel, framework("spark", "eng/analytics"))):
            self.assert_refused(daemon.post(*batch, who="spark"), 400, "line 2")
        self.assertLess(bytes_read() - before, 10_000)
        daemon.send(cancel)

    def test_large_batches_at_once_get_429_and_small_ones_pass(self):
        daemon = self.serve()
        daemon.send(framework("spark", "eng/analytics"))
        with ThreadPoolExecutor() as pool:
            statuses = pool.submit(rude.large_batches, daemon, "spark", 12)
            while not statuses.done():
                daemon.send(event("revive", framework="spark"), who="spark")
        self.assertEqual(set(statuses.result()), {400, 429})
        self.assertEqual(rude.large_batches(daemon, "spark", 1), [400])

    def test_a_large_batch_passes_over_rpc(self):
        daemon = self.serve()
        self.assertEqual(daemon.rpc("send", events=[agent(f"a{n}") for n in range(20_000)]).stderr, "")
        self.assertEqual(self.json("info")["agents"], 20_000)

    def test_subscriptions_are_limited_by_what_they_hold(self):
        daemon = self.serve_fast()
        daemon.send(framework("spark", "eng/analytics"), *(agent(f"a{n}") for n in range(500)))
        self.assertEqual(len(daemon.offers("spark")), 500)
        flood = self.enterContext(rude.many_subscriptions(daemon, "spark"))
        self.addCleanup(flood.kill)
        self.assertIn(int(flood.stdout.readline()), range(100, 200))
        self.assert_refused(daemon.get("/v1/offers", "spark"), 429, "bytes")
        self.assertEqual(daemon.get("/v1/offers", "flink").status, 200)
        flood.kill()
        wait_until(lambda: daemon.get("/v1/offers", "spark").status == 200)

    def test_a_report_is_answered_on_a_busy_host_at_a_priority_that_gets_its_turn(self):
        daemon = self.serve("--set", "offers.interval_s=3600")
        daemon.send(agent("a1"), framework("spark", "eng"), *(
            event("job_submitted", job=f"j{n}", framework="spark", role="eng", resources="cpus:1", duration_s=n + 1) for n in range(20_000)))
        for _ in os.sched_getaffinity(0):
            self.start(args=[sys.executable, "-c", "while True: pass"])
        self.assertEqual(daemon.get("/v1/usage").status, 200)
        slow = daemon.connect()
        self.addCleanup(slow.close)
        slow.request("POST", "/v1/replay?noise=100", headers={"Authorization": f"Bearer {SECRETS['viewer']}"})
        child = wait_until(lambda: subprocess.run(["pgrep", "-P", str(daemon.process.pid)], capture_output=True).stdout)
        self.assertEqual(os.getpriority(os.PRIO_PROCESS, int(child)), min(os.getpriority(os.PRIO_PROCESS, 0) + 4, 19))


class Record(ProgramTest):
    def agents_after_start_with(self, *rows):
        self.write("nodes.csv", "agent,cpus\n" + "".join(f"{row}\n" for row in rows))
        self.serve("--nodes", "nodes.csv").stop()
        return self.json("info")["cluster"]["cpus"]

    def test_the_changes_of_the_nodes_file_apply_and_only_they(self):
        self.assertEqual(self.agents_after_start_with("a,1", "b,2", "c,4", "d,8"), 15)
        daemon = self.serve()
        daemon.send(event("agent_removed", agent="a"), event("agent_updated", agent="b", resources="cpus:100"), agent("mine", "cpus:1000"))
        daemon.stop()
        self.assertEqual(self.agents_after_start_with("a,1", "b,2", "c,4", "d,8"), 1112)
        self.output("backup", "copy")
        (self.folder / "ledger").rename(self.folder / "old")
        (self.folder / "copy").rename(self.folder / "ledger")
        self.assertEqual(self.agents_after_start_with("a,1", "b,2", "c,16", "e,32"), 1148)
        self.output("verify")

    def start_starving(self, *flags):
        daemon = self.serve_fast(*flags)
        daemon.send(agent("a1"), framework("spark", "eng/analytics"))
        daemon.send(answer(daemon.offers("spark")[0], {"task": "t", "resources": "cpus:8;mem:8192"}))
        daemon.send(framework("flink", "ops"), event("job_submitted", job="j", framework="flink", role="ops", resources="cpus:1"))
        return daemon

    def test_reports_of_a_quiet_cluster_count_up_to_now(self):
        daemon = self.start_starving()
        started = self.logged("accept")[0]["t"]
        time.sleep(2.1)
        for usage_of in (lambda: daemon.get("/v1/usage", "viewer").json, lambda: self.json("usage")):
            asked, usage = time.time(), usage_of()
            self.assertGreaterEqual(usage["total"]["used"]["cpus"], 8 * (asked - started) - 0.01)
        self.assertEqual([each["role"] for each in daemon.get("/v1/audit?for=2s").json["findings"] if each["kind"] == "starvation"], ["ops"])
        self.assertEqual(self.json("usage", "--as-of", usage["ledger"]["size"]), usage)
        self.assertGreater(sum(self.json("explain", "--job", "j")["wait"].values()), 2)
        daemon.stop()
        self.output("verify")
        self.output("run", "-", "--script", "--ledger", "again", input=self.output("log"))
        self.assertEqual(self.json("usage", "--ledger", "again")["total"], self.json("usage")["total"])

    def test_the_time_is_journaled_while_nobody_asks(self):
        daemon = self.start_starving("--tick-every", "1s")
        wait_until(lambda: len(self.logged("tick")) >= 2)
        daemon.stop(signal.SIGKILL)
        self.serve_fast().send(event("task_ended", task="t"))
        self.output("verify")

    def test_the_longest_job_id_can_be_replayed(self):
        rows = "".join(f"{'é' * 2048},ada,eng,{submit},{submit},{submit + 9000},2\n" for submit in (0, 10, 4000))
        self.output("import", "-", "--tz", "UTC", "--agent-count", 1, "--agent-resources", "cpus:8", input="job,user,role,submit,start,end,cpus\n" + rows)
        self.assertEqual(self.json("replay", "--set", "offers.chunk=50%")["candidate"]["started"], 3)
        self.assertEqual(self.json("replay", "--from", 3600)["candidate"]["started"], 1)
