"""The recorder against a real Slurm. Each test runs inside slurm/lab.sh, where slurm_test.py starts it."""
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "live"))
from slurm.measured import JOBS
from support import PROGRAM, ProgramTest, wait_until

BILL = ("usage", "--by", "job,user,role,partition,qos,state", "--resources", "cpus,mem,billing,gpus,gpus/a100,gpus/v100")
# Each with its user, its flags, and the seconds that it runs.
WORK = [(1, "-p cpu -N 6 --ntasks-per-node=32 -t 20", 500), (2, "-p cpu -N 4 --ntasks-per-node=32 -t 20", 400),
        (2, "-p gpu --gres=gpu:1 -t 30", 900), (1, "-p gpu --gres=gpu:v100:2 -t 30", 200), (1, "-p short --array=1-9%3 -t 10", 200),
        (2, "-p secret -t 10", 100), (1, "-p cpu --hold -t 10", 100), (2, "-p cpu --hold -t 10 -J doomed", 100),
        (2, "-p cpu -t 30 -J again", 700), (1, "-p short -t 1 -J a|b", 600)]
HOSTILE_NAMES = ["x\n1|2|y", "a|b\r\n", "\nJobID|JobIDRaw|Cluster", "x\n99|99|twin|u2|physics|cpu|normal" + "|2026-03-01T23:00:00" * 3 +
                 "|2026-03-01T23:30:00|00:30:00|00:00:00|COMPLETED|1|c01||cpu=9000|||||x"]
LAB = Path(os.environ["LAB"])


class RealSlurm(ProgramTest):
    def setUp(self):
        super().setUp()
        for change in ("add account science", "add account physics Parent=science Fairshare=7 GrpTRES=cpu=500", "add user u1,u2 Account=physics",
                       "add user u3 Account=physics Partition=gpu MaxJobs=3", "modify qos normal set MaxTRESPerUser=gres/gpu=6"):
            self.in_lab("sacctmgr", "-i", "-Q", *change.split())

    def in_lab(self, *words):
        done = subprocess.run(["fast", *map(str, words)], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def collect(self, ledger="ledger"):
        self.output("collect", "slurm", "--ledger", ledger)

    def job_named(self, name):
        return self.in_lab("squeue", "-a", "-h", "-n", name, "-o", "%A").strip()

    def submit_work(self):
        for user, flags, seconds in WORK:
            self.in_lab("runuser", "-u", f"u{user}", "--", "sbatch", "-D/", "-o/dev/null", *flags.split(), f"--wrap=exec sleep {seconds}")

    def submit(self, user, seconds, *flags):
        return self.in_lab("runuser", "-u", f"u{user}", "--", "sbatch", "--parsable", "-D/", "-o/dev/null", "-t240", *flags,
                           f"--wrap=exec sleep {seconds}").strip()

    def now(self):
        return datetime.fromisoformat(self.in_lab("date", "+%FT%T").strip())

    def stop_daemon(self, name):
        """The lab has a process namespace of its own, so the id in this file is of its daemon."""
        process = int(self.in_lab("cat", f"/run/slurm/{name}.pid"))
        os.kill(process, signal.SIGTERM)
        wait_until(lambda: not Path(f"/proc/{process}").exists())

    def start_slurmdbd(self):
        self.in_lab("sh", "-c", "slurmdbd >/dev/null 2>&1")
        wait_until(lambda: subprocess.run(["sacctmgr", "-n", "show", "cluster"], capture_output=True).returncode == 0)

    def add_node(self):
        self.stop_daemon("slurmctld")
        with open(LAB / "slurm/nodes.conf", "a") as nodes, open(LAB / "etc/hosts", "a") as hosts:
            print("NodeName=c09 NodeHostname=c09 NodeAddr=127.0.0.1 Port=17099 RealMemory=128000 Feature=plain", file=nodes)
            print("127.0.0.1 c09", file=hosts)
        (LAB / "lib/d-c09").mkdir()
        self.in_lab("sh", "-c", "slurmctld >/dev/null 2>&1; unshare --uts sh -c 'hostname c09; slurmd -N c09' >/dev/null 2>&1")
        wait_until(lambda: "idle" in subprocess.run(["sinfo", "-h", "-nc09", "-o%T"], capture_output=True, text=True).stdout)

    def make_runaway(self):
        """A job whose end slurmdbd never hears of, as when a message is dropped."""
        job = self.submit(1, 300, "-n8")
        wait_until(lambda: "RUNNING" in self.in_lab("sacct", "-Xn", "-j", job, "-oState"))
        self.in_lab("mariadb", "--skip-ssl", "slurm_acct_db", "-e", f"""delimiter //
            create trigger lose_end before update on twin_job_table for each row
            if old.id_job = {job} then set new.time_end = 0, new.state = 1; end if //""")
        wait_until(lambda: job not in self.in_lab("squeue", "-h", "-o%A").split())
        return job

    def kill_a_collection(self):
        """Once it has begun to fetch jobs."""
        (self.folder / "bin").mkdir()
        self.write("bin/sacct", '#!/bin/sh\nfast sacct "$@"\nkill -9 $PPID\n', 0o755)
        done = self.run_program("collect", "slurm", env=os.environ | {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"})
        self.assertEqual(done.returncode, -9)

    def test_a_priority_that_was_raised_by_hand_is_found(self):
        for user, name, seconds in ((1, "running", 600), (2, "patient", 60), (1, "favoured", 600)):
            self.in_lab("runuser", "-u", f"u{user}", "--", "sbatch", "-D/", "-o/dev/null", "-J", name, "-q", "normal", "-p", "cpu", "-N", 8,
                        "--ntasks-per-node=32", "-t", 20, f"--wrap=exec sleep {seconds}")
            time.sleep(1)
        patient, favoured = self.job_named("patient"), self.job_named("favoured")
        self.in_lab("scontrol", "update", f"JobId={favoured}", "Priority=1000000")
        while self.in_lab("squeue", "-a", "-h"):
            time.sleep(1)
        time.sleep(2)
        self.collect()
        found = [(each["job"], each["delayed"]["job"]) for each in self.json("audit")["findings"] if each["kind"] == "out_of_turn"]
        self.assertEqual(found, [(favoured, patient)])

    def test_collecting_often_gives_what_collecting_once_does(self):
        self.submit_work()
        steps = [lambda: self.in_lab("scontrol", "update", "NodeName=g04", "State=DRAIN", "Reason=fan"),
                 lambda: self.in_lab("scontrol", "requeue", self.job_named("again")), self.kill_a_collection,
                 lambda: self.in_lab("scancel", self.job_named("doomed")),
                 lambda: self.in_lab("scontrol", "update", "NodeName=g04", "State=RESUME"),
                 lambda: self.in_lab("scontrol", *"create reservation Reservation=service StartTime=now Duration=5 Nodes=g03 Users=root Flags=MAINT".split())]
        while steps or len(self.in_lab("squeue", "-a", "-h").splitlines()) > 1:
            self.collect()
            time.sleep(2)  # two of the lab's minutes
            if steps:
                steps.pop(0)()
        time.sleep(2)
        for ledger in ("ledger", "once"):
            self.collect(ledger)
            self.output("verify", "--ledger", ledger)

        bill = self.json(*BILL)["rows"]
        self.assertEqual(bill, self.json(*BILL, "--ledger", "once")["rows"])
        self.assertEqual(self.json("info")["jobs"], self.json("info", "--ledger", "once")["jobs"])
        rows = [line.split("|") for line in self.in_lab("sacct", "-aXDPn", "-S2026-03-01", "-oCPUTimeRAW,Partition").split()]
        self.assertEqual(self.json("usage")["total"]["used"]["cpus"], sum(int(row[0]) for row in rows))
        self.assertEqual({row["partition"] for row in bill}, {"cpu", "gpu", "short", "secret"})
        self.assertLessEqual({"COMPLETED", "REQUEUED", "TIMEOUT"}, {row["state"] for row in bill})
        self.assertEqual(sum(job.get("held", False) and job["state"] == "PENDING" for job in self.logged("job_observed")), 1)
        site = self.json("info")["policy"]["slurm"]
        self.assertEqual(site["account"]["physics"]["GrpTRES"], "cpu=500")
        self.assertEqual(site["account"]["physics"]["user"]["u3"]["partition"]["gpu"]["MaxJobs"], "3")
        self.assertEqual(site["qos"]["normal"]["MaxTRESPerUser"], "gres/gpu=6")
        self.assertEqual({(outage["kind"], outage["nodes"]) for outage in self.logged("outage")}, {("drained", "g04"), ("reserved", "g03")})

    def test_the_daemon_lives_through_all_and_equals_sreport(self):
        daemon = self.serve("--follow-slurm", "--every", "2s")  # two of the lab's minutes

        def wait_for_collection():
            since = self.now().isoformat()
            wait_until(lambda: daemon.get("/healthz").status == 200 and (self.json("info")["to"] or "") > since, 180)

        wait_for_collection()
        for name in HOSTILE_NAMES:
            self.submit(1, 200, "-n2", "-J", name)
        self.submit(2, 9000, "-pgpu", "--gres=gpu:a100:2")
        self.submit(2, 1500, "-n3")
        wait_for_collection()

        self.stop_daemon("slurmdbd")
        back_at = self.now() + timedelta(hours=2)
        while self.now() < back_at:
            self.submit(1, 400, "-n5")
            time.sleep(15)
        self.assertEqual((daemon.get("/healthz").status, daemon.get("/livez").status), (503, 200))
        self.start_slurmdbd()
        wait_for_collection()

        daemon.process.send_signal(signal.SIGSTOP)  # so that all this falls between two collections
        for change in ("add account ocean Parent=science", "add user u4 Account=ocean"):
            self.in_lab("sacctmgr", "-i", "-Q", *change.split())
        wait_until(lambda: "ocean" in self.in_lab("scontrol", "show", "assoc_mgr", "flags=assoc", "users=u4"), 180)
        self.submit(4, 120, "-n7", "-A", "OCEAN")
        self.add_node()
        self.submit(4, 120, "-wc09")
        daemon.process.send_signal(signal.SIGCONT)

        runaway = self.make_runaway()
        wait_for_collection()
        self.assertNotIn("end", next(job for job in self.logged("job_observed") if job["job"] == runaway))
        wait_until(lambda: not self.in_lab("squeue", "-h"), 300)
        self.in_lab("mariadb", "--skip-ssl", "slurm_acct_db", "-e", "drop trigger lose_end")
        self.in_lab("sh", "-c", "echo y | sacctmgr -i show runawayjobs")
        end = self.now().replace(minute=0, second=0) + timedelta(hours=1)
        wait_until(lambda: time.sleep(1) or self.now() > end + timedelta(minutes=3), 120)
        self.in_lab("sacctmgr", "-i", "rollup", "2026-03-01T22:00", end.isoformat())
        wait_for_collection()
        self.assert_equals_sreport("2026-03-01T22:00", end.isoformat())
        self.assertEqual(self.json("info")["set_aside"], [])
        self.assertEqual(self.json("usage", "--by", "role", "--user", "u4")["rows"][0]["role"], "science/ocean")
        self.output("verify")

    def assert_equals_sreport(self, start, end):
        def sreport(*words):
            lines = self.in_lab("sreport", "-Pn", "-t", "seconds", "-T", "cpu,gres/gpu", "cluster", *words, f"start={start}", f"end={end}")
            return [line.split("|") for line in lines.splitlines()]

        theirs = {(user, account, tres): int(used) for user, account, tres, used
                  in sreport("AccountUtilizationByUser", "format=Login,Account,TresName,Used") if user and int(used)}
        ours = {(row["user"], row["role"].rpartition("/")[2], tres): row["used"][name]
                for row in self.json("usage", "--by", "user,role", "--from", start, "--to", end)["rows"]
                for name, tres in (("cpus", "cpu"), ("gpus", "gres/gpu")) if row["used"].get(name)}
        self.assertEqual(ours, theirs)
        self.assertEqual(len(ours), 4)
        start = "2026-03-02T00:00"
        self.assertEqual(self.json("report", "--from", start, "--to", end)["cluster"]["capacity"]["cpus"],
                         int(sreport("Utilization", "format=Reported")[0][0]))

    def test_slurmdbds_private_data_and_widest_query_are_heeded(self):
        self.submit(1, 60)
        self.stop_daemon("slurmdbd")
        with open(LAB / "slurm/slurmdbd.conf", "a") as settings:
            print("MaxQueryTimeRange=30-0", file=settings)
        self.start_slurmdbd()
        wait_until(lambda: "COMPLETED" in self.in_lab("sacct", "-aXn", "-S2026-03-01", "-oState"), 180)
        done = self.collect_as("u2")
        self.assertIn("1 new jobs", done.stdout, done.stderr)
        self.stop_daemon("slurmdbd")
        with open(LAB / "slurm/slurmdbd.conf", "a") as settings:
            print("PrivateData=jobs", file=settings)
        self.start_slurmdbd()
        self.assertIn("may see only their own jobs", self.collect_as("u2").stderr)

    def collect_as(self, user):
        """Only root can enter Slurm's tree, so a copy of the program runs there, with its libraries."""
        if not (LAB / "out/fairledger").exists():
            for file in (PROGRAM, *re.findall(r"/\S+", subprocess.run(["ldd", PROGRAM], capture_output=True, text=True).stdout)):
                shutil.copy(file, LAB / "out")
        loader = next((LAB / "out").glob("ld-linux*")).name
        return subprocess.run(["fast", "runuser", "-u", user, "--", f"/mnt/{loader}", "--library-path", "/mnt", "/mnt/fairledger", "collect", "slurm",
                               "--timeout", "12h", "--ledger", "/tmp/ledger"], capture_output=True, text=True)

    def test_collecting_gives_jobs_their_known_use(self):
        running = self.start(args=["fast", "python3", "-B", "/opt/measured.py"], stdout=subprocess.DEVNULL)
        wait_until(lambda: "stages" in self.in_lab("squeue", "-h", "-t", "R", "-o", "%j") or time.sleep(0.5))
        time.sleep(15)
        after_first_stage = self.now()
        self.assertEqual(running.wait(300), 0)
        self.collect()
        self.output("collect", "slurm", "--from", after_first_stage, "--ledger", "late")
        for ledger in ("ledger", "late"):
            rows = {row["name"]: row for row in self.json("jobs", "--ledger", ledger)["rows"]}
            self.assertIn("stages", rows)
            for name, _, _, _, busy, megabytes in (job for job in JOBS if ledger == "ledger" or job[0] in rows):
                self.assertAlmostEqual(rows[name]["measured"]["cpu_s"], busy, delta=0.5, msg=name)
                self.assertAlmostEqual(rows[name]["measured"]["mem_peak"], megabytes + 35, delta=35, msg=name)  # with Python and the shell
        self.assertEqual([row["exit_code"] for row in self.json("jobs", "--state", "FAILED")["rows"]], [7])
        self.assertEqual({row["wckey"]: row["jobs"] for row in self.json("usage", "--by", "wckey")["rows"]}, {"genome": 4, "unknown": 5})
