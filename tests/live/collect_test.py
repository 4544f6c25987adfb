"""`collect slurm`, against stand-ins for Slurm's commands. tests/lab has the same against the real ones."""
import json
import re

from slurm_support import DAY, CollectTest
from support import SOURCE, wait_until

BILL = ("usage", "--by", "job,user,role,partition,qos,state", "--resources", "cpus,billing,gpus/a100")


class Collect(CollectTest):
    def assert_has_the_whole_day(self):
        self.output("import", DAY, "--ledger", "whole")
        ran = [row for row in self.json(*BILL)["rows"] if row["used"]]
        self.assertEqual(ran, self.json(*BILL, "--ledger", "whole")["rows"])
        self.assertEqual(len(ran), 501)
        self.output("verify")

    def test_each_collection_goes_on_from_the_last(self):
        self.collect_at(26)
        self.collect_at(30.5)
        (self.folder / "calls").unlink()
        self.collect_at(42)
        self.assertIn("-S 2026-03-02T05:30:00 -E 2026-03-02T18:00:00", (self.folder / "calls").read_text())
        self.assertNotIn("sbatch", json.dumps(self.logged("job_observed")))
        self.assert_has_the_whole_day()
        self.assertEqual([job["job"] for job in self.logged("job_observed") if job.get("held")], ["9000"])

    def test_a_change_of_the_site_dates_from_its_first_sighting(self):
        self.collect_at(26)
        self.change("config.txt", "= 2000", "= 77")
        self.collect_at(30)
        self.collect_at(33)
        weights = [self.json("info", "--to", f"2026-03-02T{time}")["policy"]["slurm"]["PriorityWeightAge"] for time in ("01:00", "05:59", "06:01")]
        self.assertEqual(weights, ["2000", "2000", "77"])

    def test_a_command_that_is_missing_fails_or_hangs_changes_nothing(self):
        self.collect_at(26)
        before = self.json("verify")["ledger"]
        self.set_time(30)
        for lines, timeout, words in (("echo 'sacct: error: no slurmdbd' >&2; exit 1", "10m", "no slurmdbd"),
                                      ("echo 'sacct: error: too large' >&2", "10m", "too large"),
                                      ("echo 'sacct: error: Problem talking to the database' >&2", "10m", "Problem talking"),
                                      ("exec sleep 600", "3s", "no answer within 3s"),
                                      (None, "10m", "PATH")):
            self.write("sacct", lines) if lines else (self.folder / "bin/sacct").unlink()
            done = self.collect("--timeout", timeout)
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stderr, f"`sacct .*{words}.*nothing was changed")
            self.assertEqual(self.json("verify")["ledger"], before)

    def test_another_cluster_is_refused(self):
        self.collect_at(26)
        self.change("config.txt", "= twin", "= other")
        self.assertIn("a ledger holds one cluster", self.collect().stderr)

    def test_a_user_who_sees_only_their_own_jobs_is_told(self):
        self.change("config.txt", "PrivateData             = none", "PrivateData = jobs")
        self.assert_user_is_refused()

    def test_so_is_one_from_whom_only_slurmdbd_hides_them(self):
        self.write("slurmdbd.txt", "PrivateData = jobs,usage")
        self.assert_user_is_refused()

    def assert_user_is_refused(self):
        done = self.collect_as_user()
        self.assertEqual(done.returncode, 2)
        self.assertIn("only their own jobs", done.stderr)
        self.assertFalse((self.folder / "ledger").exists())

    def test_a_saved_folder_imports_elsewhere(self):
        self.collect_at(42, "--save", "saved")
        self.assertFalse((self.folder / "ledger").exists())
        self.output("import", "saved", "--tz", "Asia/Tokyo")
        self.assert_has_the_whole_day()
        self.assertEqual(*(self.json("usage", "--to", "2026-03-02T05:00", "--ledger", name)["rows"] for name in ("ledger", "whole")))

    def test_the_daemon_follows(self):
        self.collect_at(27)
        daemon = self.serve("--follow-slurm", "--every", "0.1s", env=self.environment)
        self.set_time(42)
        wait_until(lambda: "collected up to 2026-03-02T18:00" in daemon.log.read_text())
        self.assertEqual(len(json.loads(daemon.get("/v1/usage?by=user").text)["rows"]), 12)
        self.assertEqual(daemon.stop(), 0)
        self.assert_has_the_whole_day()

    def test_a_recorder_that_is_behind_says_so_and_is_not_restarted(self):
        self.collect_at(27)
        daemon = self.serve("--follow-slurm", "--every", "2s", env=self.environment)
        self.write("sacct", "echo 'sacct: error: no slurmdbd' >&2; exit 1")
        self.assert_refused(wait_until(lambda: (reply := daemon.get("/healthz", None)).status != 200 and reply), 503, "recorder is behind")
        self.assertNotIn("slurmdbd", daemon.get("/healthz", None).text)
        self.assertEqual(daemon.get("/livez", None).status, 200)
        self.assertIn("\nfairledger_recorder_behind 1\n", daemon.get("/metrics").text)
        self.assertRegex(daemon.get("/").text, "recorder is behind.*no slurmdbd")
        (self.folder / "sacct").unlink()
        wait_until(lambda: daemon.get("/healthz").status == 200 and "\nfairledger_recorder_behind 0\n" in daemon.get("/metrics").text)
        for manifest in (SOURCE / "packaging/kubernetes").glob("*.yaml"):
            self.assertEqual(set(re.findall(r"Probe: .*path: (/\w+)", manifest.read_text())), {"/livez"})
