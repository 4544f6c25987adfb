"""Reports take a Slurm cluster as it was at the time."""
from slurm_support import HOUR, SlurmTest, at, dump, job

NODES = "NodeName=c[01-04] CPUs=8 RealMemory=1000\n"
EVENTS = "NodeName|TimeStart|TimeEnd|State|TRES|Cluster Nodes|Reason\n"


def registration(start, end, cpus, nodes=""):
    return f"|{at(start)}|{'Unknown' if end is None else at(end)}||cpu={cpus}|{nodes}|Cluster Registered TRES\n"


class Capacity(SlurmTest):
    def import_site(self, *jobs, nodes=NODES, events="", reservations="", settings="AccountingStorageTRES=gres/gpu\n"):
        (self.folder / "site").mkdir()
        self.write("site/slurm.conf", f"ClusterName=twin\n{settings}{nodes}PartitionName=cpu Nodes=ALL Default=YES\n")
        self.write("site/events.psv", EVENTS + events)
        self.write("site/reservations.psv", "Name|NodeName|TimeStart|TimeEnd|Flags|TRES\n" + reservations)
        self.write("site/sacct.psv", dump(*jobs))
        self.write("rates.toml", 'currency = "EUR"\n[rates]\ncpus = 1\ngpus = 2\n')
        self.output("import", "site", "--tz", "UTC", "--from", at(0), "--to", at(20))

    def report(self, start=0, end=20, ledger="ledger"):
        return self.json("report", "--from", at(start), "--to", at(end), "--rates", "rates.toml", "--ledger", ledger)

    def cpu_figures(self, *period):
        cluster = self.report(*period)["cluster"]
        return cluster["capacity"]["cpus"] / HOUR, cluster["outage"].get("cpus", 0) / HOUR, cluster["utilization"]["cpus"]

    def reasons(self, number):
        return {reason for reason, seconds in self.json("explain", "--job", number)["wait"].items() if seconds}

    def assert_no_figure(self, words, *period):
        report = self.report(*period)
        self.assertEqual((report["cluster"]["utilization"], report["cluster"]["idle_cost"]), ({}, None))
        self.assertIn(words, " ".join(report["notes"]))

    def test_nodes_that_were_bought_count_from_then(self):
        self.import_site(job(1, 0, 5, 8, NodeList="c03"), job(2, 5, 10, 8, submit=0, NodeList="c03"),
                         events=registration(-9, 10, 8) + registration(10, None, 32))
        self.assertEqual((self.cpu_figures(0, 10), self.cpu_figures(10, 20)), ((80, 0, 1), (320, 0, 0)))
        self.assertEqual(self.reasons(2), {"resources"})
        self.output("import", "-", "--ledger", "copy", input=self.output("log"))
        self.assertEqual(self.report(0, 10, "copy")["cluster"], self.report(0, 10)["cluster"])

    def test_partitions_that_share_a_node_are_not_idle_while_it_is_busy(self):
        self.import_site(job(1, 0, 10, 8, Partition="condo"), job(2, 10, 20, 8), job(3, 0, 20, 8, NodeList="c02"),
                         nodes=NODES + "PartitionName=condo Nodes=c01\n")
        figures = {each["partition"]: [each[key].get("cpus", 0) / HOUR for key in ("capacity", "allocated", "by_others", "idle")]
                   for each in self.report()["partitions"]}
        self.assertEqual(figures, {"condo": [160, 80, 80, 0], "cpu": [640, 240, 80, 320]})

    def import_slices(self, tres, partition):
        nodes = "NodeName=g1 CPUs=8 Gres=gpu:a100:4\nNodeName=m1 CPUs=8 Gres=gpu:1g.10gb:28\nPartitionName=mig Nodes=m1\n"
        self.import_site(job(1, 0, 20, NodeList="g1", AllocTRES="cpu=1,gres/gpu=4,gres/gpu:a100=4"),
                         job(2, 0, 20, NodeList="m1", Account="chem", Partition=partition, AllocTRES=f"cpu=1,{tres}"), nodes=nodes)

    def test_gpus_count_in_cards_and_not_in_slices(self):
        for tres in ("gres/gpu=7,gres/gpu:1g.10gb=7", "gres/gpu=7"):
            self.setUp()
            self.import_slices(tres, "mig")
            self.assertEqual(self.report()["cluster"]["utilization"]["gpus"], 0.625)
            self.assertEqual([(each["role"], each["used"]["gpus"] / HOUR) for each in self.report()["roles"]], [("physics", 80), ("chem", 20)])

    def test_gpus_that_may_be_cards_or_slices_give_no_figure(self):
        self.import_slices("gres/gpu=7", "cpu")
        self.assertNotIn("gpus", self.report()["cluster"]["utilization"])

    def test_nodes_that_were_retired_count_until_then(self):
        self.import_site(job(1, 0, 10, 16, NodeList="old1"), events=registration(-9, 10, 64, "c[01-04],old[1-2]") + registration(10, None, 32, "c[01-04]"))
        self.assertEqual(self.cpu_figures(), (960, 0, round(160 / 960, 6)))
        self.assertEqual(self.report(0, 10)["partitions"][0]["capacity"]["cpus"], 480 * HOUR)

    def test_time_before_the_first_registration_has_no_figure(self):
        self.import_site(job(1, 0, 20), events=registration(10, None, 32))
        self.assert_no_figure("size of the cluster from 2026-03-01T00:00:00Z to 2026-03-01T10:00:00Z is not known")
        self.assertEqual(self.cpu_figures(10, 20), (320, 0, 0.125))

    def test_nor_has_a_registration_that_does_not_add_up(self):
        self.import_site(job(1, 0, 20), events=registration(-9, 10, 16, "c[01-04]") + registration(10, None, 32))
        self.assert_no_figure("is not known", 0, 10)

    def test_nor_a_cluster_that_lacks_nodes_of_its_jobs(self):
        self.import_site(job(1, 0, 5, NodeList="old1"), job(2, 0, 20))
        self.assert_no_figure("old1")

    def test_more_use_than_capacity_has_no_figure(self):
        self.import_site(job(1, 0, 20, 40))
        self.assertNotIn("cpus", self.report()["cluster"]["utilization"])
        self.assertIn("more cpus in use than the stated cluster has", " ".join(self.report()["notes"]))

    def test_a_job_on_a_draining_node_is_not_over_100_percent(self):
        self.import_site(job(1, 0, 20, 32, NodeList="c[01-04]"), events=f"c01|{at(0)}|{at(20)}|DRNG|||fan\n")
        self.assertEqual(self.cpu_figures(), (640, 0, 1))

    def test_a_node_that_is_powered_down_is_out_but_can_be_woken(self):
        self.import_site(job(1, 0, 20, 24, NodeList="c[01-03]"), job(2, 19, 19, submit=1, NodeList="c04"),
                         events=f"c04|{at(0)}|Unknown|IDLE~|||Powered down\n")
        self.assertEqual((self.cpu_figures(), self.report()["cluster"]["idle_cost"]), ((640, 160, 1), 0))
        self.assertNotIn("outage", self.reasons(2))

    def test_one_that_failed_to_wake_cannot(self):
        self.import_site(job(1, 0, 20, 24, NodeList="c[01-03]"), job(2, 5, 6, submit=1, NodeList="c04"),
                         events=f"c04|{at(0)}|{at(5)}|DOWN~|||ResumeTimeout reached\n")
        self.assertEqual(self.reasons(2), {"outage"})

    def test_specialized_cores_and_memory_are_not_for_jobs(self):
        self.import_site(job(1, 0, 1), nodes="NodeName=c01 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 CoreSpecCount=2 RealMemory=1000 MemSpecLimit=300\n"
                                             "NodeName=c02 CPUs=8 CpuSpecList=0,6-7 RealMemory=1000\n"
                                             "NodeName=c03 CoresPerSocket=8 CPUEfctv=6 CPUTot=8 CoreSpecCount=2 RealMemory=1000\n")
        self.assertEqual(self.json("info")["cluster"], {"cpus": 12 + 5 + 6, "mem": 2700})

    def test_a_reservation_of_some_cores_takes_only_those(self):
        self.import_site(job(1, 0, 5, 6), job(2, 5, 6, 2, submit=1), job(3, 2, 3, 2, Reservation="class"),
                         nodes="NodeName=c01 CPUs=8 RealMemory=1000\n", reservations=f"class|c01|{at(0)}|{at(10)}|MAINT|cpu=2\n")
        self.assertEqual(self.cpu_figures()[:2], (160, 20))
        self.assertEqual(self.reasons(2), {"resources"})
        replayed = self.json("replay", "--set", "slurm.PriorityWeightAge=1")
        self.assertEqual(replayed["baseline"]["wait_mean_s"], replayed["recorded"]["wait_mean_s"])

    def test_gpus_that_slurm_does_not_track_are_unknown(self):
        self.import_site(job(1, 0, 20, 8), nodes="NodeName=c01 CPUs=8 RealMemory=1000 Gres=gpu:a100:4\n", settings="")
        report = self.report()
        self.assertEqual((report["cluster"]["utilization"], report["cluster"]["idle_cost"]), ({"cpus": 1, "mem": 0}, None))
        self.assertIn("did not track GPUs", self.notes("statement", "--month", "2026-03", "--rates", "rates.toml"))

    def test_those_that_it_tracks_may_be_idle(self):
        self.import_site(job(1, 0, 20, 8), nodes="NodeName=c01 CPUs=8 RealMemory=1000 Gres=gpu:4\n")
        self.assertEqual((self.report()["cluster"]["utilization"]["gpus"], self.report()["cluster"]["idle_cost"]), (0, 160))

    def test_a_negative_weight_lowers_the_priority(self):
        self.import_site(job(1, 0, 5, 8), job(2, 5, 6, 8, submit=1), nodes="NodeName=c01 CPUs=8 RealMemory=1000\n",
                         settings="PriorityWeightTRES=CPU=-500\nPriorityWeightPartition=2000\n")
        priority = self.json("explain", "--job", 2, "--at", at(2))["priority"]
        self.assertEqual((priority["tres"], priority["total"]), (-500, 1500))
