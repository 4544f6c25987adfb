"""Runs each test of slurm_recorder.py in a lab of its own, on each version of Slurm. `./dev lab` runs it, as root."""
import os
import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXTRA_CONF = "PartitionName=secret Nodes=c08 Hidden=YES\nAuthInfo=cred_expire=300"


class InLab:
    version = None

    def run_in_lab(self, test, **settings):
        words = [HERE / "slurm/lab.sh", self.version, sys.executable, "-B", "-m", "unittest", f"slurm_recorder.RealSlurm.{test}"]
        done = subprocess.run(words, cwd=HERE, env=os.environ | {"EXTRA_CONF": EXTRA_CONF} | settings, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", timeout=1800)
        self.assertEqual(done.returncode, 0, done.stdout)

    def test_a_priority_that_was_raised_by_hand_is_found(self):
        self.run_in_lab(self._testMethodName)

    def test_collecting_often_gives_what_collecting_once_does(self):
        self.run_in_lab(self._testMethodName)

    def test_the_daemon_lives_through_all_and_equals_sreport(self):
        self.run_in_lab(self._testMethodName)

    def test_slurmdbds_private_data_and_widest_query_are_heeded(self):
        self.run_in_lab(self._testMethodName)

    def test_collecting_gives_jobs_their_known_use(self):
        self.run_in_lab(self._testMethodName, SPEED="1", EXTRA_CONF="JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=task=2")


class Slurm2205(InLab, unittest.TestCase):
    version = "22.05"


class Slurm2411(InLab, unittest.TestCase):
    version = "24.11"
