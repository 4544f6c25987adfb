"""`collect slurm`, against stand-ins for Slurm's commands. tests/lab has the same against the real ones."""
import json
import os
import shutil
import subprocess
import sys

from support import PROGRAM, SOURCE, ProgramTest, wait_until

DAY = SOURCE / "examples/slurm-day"
BILL = ("usage", "--by", "job,user,role,partition,qos,state", "--resources", "cpus,billing,gpus/a100")


class Collect(ProgramTest):
    def setUp(self):
        super().setUp()
        self.folder.chmod(0o777)
        (self.folder / "bin").mkdir()
        stand_in = SOURCE / "tests/live/slurm_stand_in.py"
        for command in ("sacct", "sacctmgr", "scontrol", "squeue"):
            self.write(f"bin/{command}", f'#!/bin/sh\nexec {sys.executable} -IS {stand_in} {self.folder} {command} "$@"\n', 0o755)
        for tool in ("sh", "sleep"):
            (self.folder / "bin" / tool).symlink_to(shutil.which(tool))
        shutil.copy(DAY / "config.txt", self.folder)
        self.environment = os.environ | {"PATH": str(self.folder / "bin")}
        self.set_time("18:00")

    def set_time(self, time):
        self.write("now", f"2026-03-02T{time}:00")

    def change_config(self, old, new):
        self.write("config.txt", (self.folder / "config.txt").read_text().replace(old, new))

    def collect(self, *flags):
        return self.run_program("collect", "slurm", *flags, env=self.environment)

    def collect_at(self, time, *flags):
        self.set_time(time)
        done = self.collect(*flags)
        self.assertEqual(done.returncode, 0, done.stderr)

    def assert_has_the_whole_day(self):
        self.output("import", DAY, "--ledger", "whole")
        ran = [row for row in self.json(*BILL)["rows"] if row["used"]]
        self.assertEqual(ran, self.json(*BILL, "--ledger", "whole")["rows"])
        self.assertEqual(len(ran), 501)
        self.output("verify")

    def test_each_collection_goes_on_from_the_last(self):
        self.collect_at("02:00", "--from", "2026-03-01")
        self.collect_at("06:30")
        (self.folder / "calls").unlink()
        self.collect_at("18:00")
        self.assertIn("-S 2026-03-02T05:30:00 -E 2026-03-02T18:00:00", (self.folder / "calls").read_text())
        self.assertNotIn("SubmitLine", (self.folder / "calls").read_text())
        self.assert_has_the_whole_day()
        self.assertEqual([job["job"] for job in self.logged("job_observed") if job.get("held")], ["9000"])

    def test_a_change_of_the_site_dates_from_its_first_sighting(self):
        self.collect_at("02:00", "--from", "2026-03-01")
        self.change_config("= 2000", "= 77")
        self.collect_at("06:00")
        self.collect_at("09:00")
        weights = [self.json("info", "--to", f"2026-03-02T{time}")["policy"]["slurm"]["PriorityWeightAge"] for time in ("01:00", "05:59", "06:01")]
        self.assertEqual(weights, ["2000", "2000", "77"])

    def test_a_command_that_is_missing_fails_or_hangs_changes_nothing(self):
        self.collect_at("02:00", "--from", "2026-03-01")
        before = self.json("verify")["ledger"]
        self.set_time("06:00")
        for lines, timeout, words in (("echo 'sacct: error: no slurmdbd' >&2; exit 1", "10m", "no slurmdbd"),
                                      ("echo 'sacct: error: too large' >&2", "10m", "too large"),
                                      ("exec sleep 600", "3s", "no answer within 3s"),
                                      (None, "10m", "PATH")):
            self.write("sacct", lines) if lines else (self.folder / "bin/sacct").unlink()
            done = self.collect("--timeout", timeout)
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stderr, f"`sacct .*{words}.*nothing was changed")
            self.assertEqual(self.json("verify")["ledger"], before)

    def test_another_cluster_is_refused(self):
        self.collect_at("02:00", "--from", "2026-03-01")
        self.change_config("= twin", "= other")
        self.assertIn("a ledger holds one cluster", self.collect().stderr)

    def test_a_user_who_sees_only_their_own_jobs_is_told(self):
        self.change_config("PrivateData             = none", "PrivateData = jobs")
        # Root sees all, so it poses as another user, in a namespace.
        as_user = ["unshare", "--map-user=4242"] if os.geteuid() == 0 else []
        if subprocess.run([*as_user, "true"], capture_output=True).returncode:
            self.skipTest("root cannot pose as a user here")
        done = subprocess.run([*as_user, "env", f"PATH={self.folder}/bin", PROGRAM, "collect", "slurm", "--ledger", "ledger"],
                              cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("only their own jobs", done.stderr)
        self.assertFalse((self.folder / "ledger").exists())

    def test_a_saved_folder_imports_elsewhere(self):
        self.collect_at("18:00", "--from", "2026-03-01", "--save", "saved")
        self.assertFalse((self.folder / "ledger").exists())
        self.output("import", "saved", "--tz", "Asia/Tokyo")
        self.assert_has_the_whole_day()
        self.assertEqual(*(self.json("usage", "--to", "2026-03-02T05:00", "--ledger", name)["rows"] for name in ("ledger", "whole")))

    def test_the_daemon_follows(self):
        self.collect_at("03:00", "--from", "2026-03-01")
        daemon = self.serve("--follow-slurm", "--every", "0.1s", env=self.environment)
        self.set_time("18:00")
        wait_until(lambda: "collected up to 2026-03-02T18:00" in daemon.log.read_text())
        self.assertEqual(len(json.loads(daemon.get("/v1/usage?by=user").text)["rows"]), 12)
        self.assertEqual(daemon.stop(), 0)
        self.assert_has_the_whole_day()
