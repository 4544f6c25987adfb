"""What jobs really used: how it is read, added up, listed and replayed."""
import csv
import io
import json

from browser import BrowserTest
from support import SOURCE, ProgramTest

START = 1772409600
HEADER = "JobID|User|Account|Partition|Submit|Start|End|State|NodeList|ReqTRES|AllocTRES|Timelimit|ExitCode|WCKey|TotalCPU|TRESUsageInTot|JobName\n"
MB = 1 << 20


def clock(seconds):
    return f"{int(seconds) // 3600:02}:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"


def step(name, busy=0, mb=0, start=0, end=3600, more=""):
    return name, busy, f"cpu={clock(busy * 0.9)},mem={mb * MB}{more}" if busy or mb else "", start, end


def job(number, *steps, user="ana", given="cpu=4,mem=8000M,node=1", asked=None, start=0, seconds=3600, limit=7200, state="COMPLETED", name="run", submit=None,
        node="n1", wckey=""):
    rows = [(number, user, "lab", "cpu", START + (start if submit is None else submit), START + start, START + start + seconds, state, node, asked or given, given,
             clock(limit), "0:0", wckey, clock(sum(each[1] for each in steps)), "", name)]
    rows += [(f"{number}.{own}", "", "lab", "", *[START + start + begin] * 2, START + start + end, state, node, "", given, "", "0:0", "", clock(busy), usage, own)
             for own, busy, usage, begin, end in steps]
    return "".join("|".join(map(str, row)) + "\n" for row in rows)


class Measured(ProgramTest):
    def load(self, *jobs, flags=(), header=HEADER):
        return self.json("import", "-", "--tz", "UTC", *flags, input=header + "".join(jobs))

    def measured(self, *flags):
        return {row["job"]: list(row["measured"].values()) for row in self.json("jobs", *flags)["rows"]}

    def total(self, *flags):
        return self.json("efficiency", *flags)["total"]

    def nodes(self, *lines):
        self.write("nodes.csv", "agent,cpus,mem\n" + "".join(line + "\n" for line in lines))
        return "--nodes", "nodes.csv"


class Reading(Measured):
    def test_steps_add_up_only_while_they_overlap(self):
        self.load(job(1, step("batch", 1, 10), step("0", 100, 500, 0, 60), step("1", 200, 300, 60, 120)),
                  job(2, step("batch", 1, 10), step("0", 100, 500, 0, 61), step("1", 200, 300, 60, 120)))
        self.assertEqual(self.measured(), {"1": [301, 510, None, None], "2": [301, 810, None, None]})

    def test_gpus_go_by_the_length_of_each_step(self):
        self.load(job(1, step("batch", 1, 10, more=",gres/gpumem=0,gres/gpuutil=0"), step("0", 9, 90, 0, 1800, f",gres/gpumem={4000 * MB},gres/gpuutil=160"),
                      given="cpu=4,gres/gpu=2,mem=8000M,node=1"), job(2, step("batch", 1, 10), given="cpu=4,gres/gpu=2,mem=8000M,node=1"))
        self.assertEqual(self.measured(), {"1": [10, 100, 0.4, 4000], "2": [1, 10, None, None]})
        self.assertEqual((self.total()["efficiency"]["gpus"], self.total()["idle"]["gpus"]), (0.4, 1.2 * 3600))

    def test_what_is_not_all_measured_is_unknown(self):
        self.load(job(1), job(2, step("batch")), job(3, step("batch"), step("0", 5, 5, 0, 10), state="NODE_FAIL"),
                  job(4, step("batch", 1, 10), step("7", 50, 50, 3000, 3600)), job(5, step("batch", 1, 10)).replace("mem=10485760", "mem=much"))
        self.assertEqual(self.measured(), {str(number): [None] * 4 for number in range(1, 6)})
        total = self.total()
        self.assertEqual((total["jobs"], total["measured_jobs"], total["efficiency"]), (5, 0, {"cpus": None, "mem": None, "gpus": None, "time_limit": 0.5}))
        self.assertTrue(self.output("efficiency").startswith("The record does not say what any of these jobs really used"))

    def test_the_largest_task_is_not_the_whole_step(self):
        header = "JobID|Start|End|AllocTRES|NTasks|MaxRSS|TotalCPU|User|Account\n"
        rows = f"1|{START}|{START + 60}|cpu=4|||01:00.500|ana|lab\n1.0|{START}|{START + 60}|cpu=4|4|1.50G|01:00.500||\n"
        self.load(rows, header=header)
        self.assertEqual(self.measured()["1"][:2], [60.5, 4 * 1536])
        self.load(rows, header=header.replace("NTasks", "Other"), flags=("--ledger", "other"))
        self.assertEqual(self.measured("--ledger", "other")["1"][:2], [60.5, None])

    def test_a_later_dump_fills_use_in_and_changes_no_bill(self):
        whole = job(1, step("batch", 1, 10), step("0", 100, 500, 0, 60), step("1", 200, 900, 3000, 3600), wckey="*grant")
        self.load(job(1))
        bill = self.json("usage")["rows"]
        for dump in (job(1, step("batch", 1, 10), step("0", 100, 500, 0, 60)), whole, job(1)):
            self.load(dump)
        self.assertEqual(self.measured(), {"1": [301, 910, None, None]})
        self.assertEqual(self.json("usage")["rows"], bill)
        self.assertEqual([row["wckey"] for row in self.json("usage", "--by", "wckey")["rows"]], ["grant"])
        self.assertTrue(self.json("verify")["ok"])

    def test_the_start_of_a_row_is_text_only_where_no_row_can_be(self):
        forged = f"x\n99|bob|lab|cpu|{START + 9}"
        self.load(job(1, step("batch", 1, 1)), job(2, step("batch", 7, 7), name=forged))
        self.assertEqual(self.measured(), {"1": [1, 1, None, None], "2": [7, 7, None, None]})
        self.assertIn("cut short", self.run_program("import", "-", input=HEADER + job(3, name=forged) + job(4, start=20)).stderr)

    def test_real_jobs_give_their_known_use_in_both_forms(self):
        folder = SOURCE.parent / "shared/slurm/campus/measured"
        if not folder.exists():
            self.skipTest("the dumps are not at hand")
        for name in ("sacct-steps.psv", "sacct.json"):
            self.output("import", folder / name, "--tz", "UTC", "--ledger", name)
            self.assertEqual({key: [round(use[0]), use[1]] for key, use in self.measured("--ledger", name).items()},
                             {"1": [20, 212], "2": [10, 321], "3": [8, 639], "4": [8, 447], "5": [0, 5], "6": [3, 62], "8": [0, 5]} |
                             {f"7_{task}": [2, 62] for task in (1, 2, 3)})

    def test_a_list_and_a_log_import_as_the_same_use(self):
        self.output("import", SOURCE / "examples/slurm-measured", "--tz", "UTC")
        for ledger, text in (("csv", self.output("jobs", "--format", "csv")), ("log", self.output("log"))):
            self.output("import", "-", "--ledger", ledger, input=text)
            self.assertEqual(self.measured("--ledger", ledger), self.measured())
            self.assertEqual([row["exit_code"] for row in self.json("jobs", "--state", "failed", "--ledger", ledger)["rows"]], [7])

    def test_a_table_without_use_has_none(self):
        self.load(f"a,{START},{START + 100},4\n", header="job,start,end,cpus\n")
        self.assertEqual(self.measured(), {"a": [None] * 4})

    def test_a_table_spells_use_in_several_ways(self):
        header = "job;start;end;cpus;gpus;cpu_s;mem_peak;gpu_utilization\n"
        self.load(f"a;{START};{START + 100};1;1;00:01:30;2GB;85 %\nb;{START};{START + 100};1;1;90,0;2048;0,85\nc;{START};{START + 100};1;1;;;\n", header=header)
        self.assertEqual(self.measured(), {"a": [90, 2048, 0.85, None], "b": [90, 2048, 0.85, None], "c": [None] * 4})
        self.assertIn("gpu_utilization", self.run_program("import", "-", input=header + f"d;{START};{START + 100};1;1;;;85\n").stderr)


class Figures(Measured):
    def test_the_worst_come_first_by_hours_and_the_unmeasured_do_not_count(self):
        self.load(job(1, step("batch", 36, 80), user="small"), job(2, step("batch", 60 * 3600, 4000), user="large", given="cpu=100,mem=8000M,node=1"),
                  job(3, user="large"), job(4, user="absent"))
        rows = self.json("efficiency")["rows"]
        self.assertEqual([(row["user"], row["jobs"], row["measured_jobs"], row["efficiency"]["cpus"], row["efficiency"]["mem"]) for row in rows],
                         [("large", 2, 1, 0.6, 0.5), ("small", 1, 1, 0.0025, 0.01), ("absent", 1, 0, None, None)])

    def test_cores_not_asked_for_and_memory_that_blocked_nobody_are_not_waste(self):
        self.load(job(1, step("batch", 3600, 1000), given="cpu=8,mem=20000M,node=1", asked="cpu=2,mem=20000M,node=1"), flags=self.nodes("n1,32,64000"))
        total = self.total()
        self.assertEqual([total[key]["cpus"] / 3600 for key in ("idle", "own_idle", "excused_idle")], [7, 1, 6])
        self.assertEqual([total[key]["mem"] / 3600 for key in ("idle", "own_idle", "excused_idle")], [19000, 4000, 15000])

    def test_rows_and_costs_add_up_however_they_are_cut(self):
        self.write("rates.toml", '[rates]\ncpus = 1\nmem = 0\n"gpus/a100" = 10\n[[rate]]\nfrom = 2026-03-02T01:00:00Z\nprices = { cpus = 3 }\n')
        self.load(job(1, step("batch", 7200, 100, end=7200, more=",gres/gpuutil=50"), seconds=7200, node="n[1-2]", given="cpu=4,gres/gpu:a100=2,gres/gpu=2,mem=8000M,node=2"))
        for flags in ((), ("--by", "node,gpu_type"), ("--every", "hour")):
            total = self.total("--rates", "rates.toml", *flags)
            self.assertEqual((total["jobs"], total["idle"]["cpus"], total["idle_cost"]), (1, 6 * 3600, 3 * 1 + 3 * 3 + 3 * 10), flags)
        for flags in ((), ("--from", START + 1800)):
            self.assertEqual(self.json("jobs", "--rates", "rates.toml", *flags)["rows"][0]["cost"], self.json("usage", "--rates", "rates.toml", *flags)["total"]["cost"])

    def test_options_cover_95_percent_of_a_kind_together(self):
        runs = [(600 + 60 * number, 3000 - 50 * number) for number in range(40)]
        self.load(*(job(number + 1, step("batch", seconds, mb, end=seconds), seconds=seconds, name=f"fit-{number}") for number, (seconds, mb) in enumerate(runs)),
                  job(50, step("batch", 1, 1, end=1), seconds=1, name="fit-50", state="FAILED"),
                  *(job(60 + number, step("batch", 7200, 10, end=7200), seconds=7200, name="long", state="TIMEOUT") for number in range(3)))
        fit, long = self.json("efficiency", "--user", "ana")["kinds"]
        self.assertEqual((fit["name"], fit["jobs"], fit["sbatch"]), ("fit-#", 41, "--time=00:58:00 --ntasks=1 --cpus-per-task=2 --mem=3600M"))
        self.assertEqual((long["timed_out"], long["enough"]["time_s"]), (3, None))

    def test_the_report_has_efficiency_and_the_hours_that_were_lost(self):
        self.load(job(1, step("batch", 3600, 100)), job(2, state="OUT_OF_MEMORY"), job(3, state="TIMEOUT", seconds=7200), job(4, state="PREEMPTED", seconds=900))
        report = self.json("report")
        self.assertEqual(report["efficiency"]["efficiency"]["cpus"], 0.25)
        self.assertEqual({key: each["used"]["cpus"] / 3600 for key, each in report["lost"].items()}, {"failed": 4, "timed_out": 8, "preempted": 1})


class Lists(Measured):
    def test_filters_and_formats_agree(self):
        self.load(job(1, name="=1+1", submit=-60), job(2, user="bob", node="n[2-3]", state="FAILED"), job(3, start=7200))
        for flags, jobs in ((("--user", "bob"), "2"), (("--node", "n[3-4]"), "2"), (("--state", "completed"), "13"), (("--from", START + 3600), "3"),
                            (("--to", START), "1"), (("--account", "lab", "--partition", "cpu"), "123"), (("--within", "other"), "")):
            rows = self.json("jobs", *flags)["rows"]
            self.assertEqual("".join(row["job"] for row in rows), jobs, flags)
            self.assertEqual([json.loads(line) for line in self.output("jobs", "--format", "jsonl", *flags).splitlines()], rows)
        first = next(csv.DictReader(io.StringIO(self.output("jobs", "--format", "csv"))))
        self.assertEqual([first[key] for key in ("name", "wait_s", "cpus", "cpu_s")], ["'=1+1", "60", "4", ""])

    def test_our_own_allocators_jobs_cost_what_usage_says(self):
        self.output("run", SOURCE / "examples/week.jsonl")
        self.write("rates.toml", "[rates]\ncpus = 3600\n")
        self.assertEqual(sum(row["cost"] for row in self.json("jobs", "--rates", "rates.toml")["rows"]), self.json("usage", "--rates", "rates.toml")["total"]["cost"])
        self.assertEqual((self.total()["jobs"], self.total()["measured_jobs"]), (101, 0))


class RightSizing(Measured):
    def waits(self, *flags):
        return {row["user"]: row["candidate"]["wait_mean_s"] for row in self.json("replay", *flags)["users"]}["bob"]

    def test_smaller_requests_let_others_start_and_the_unmeasured_stay(self):
        for ledger, first, part in (("mem", "cpu=1,mem=16000M,node=1", "mem"), ("cpus", "cpu=8,mem=100M,node=1", "cpus")):
            for name, steps in ((ledger, [step("batch", 3600, 1000)]), ("unmeasured-" + ledger, [])):
                self.load(job(1, *steps, given=first), job(2, user="bob", submit=0, start=3600), flags=(*self.nodes("n1,8,16000"), "--ledger", name))
            own, other = ("--ledger", ledger, "--right-size", part), "cpus" if part == "mem" else "mem"
            self.assertLess(self.waits(*own), 5)
            for flags in ((*own, "--user", "bob"), (*own, "--margin", "1000%"), (*own[:3], other), ("--ledger", "unmeasured-" + ledger, *own[2:])):
                self.assertGreaterEqual(self.waits(*flags), 3600, flags)
            self.assertIn("Run times are taken not to change", self.output("replay", *own))


class Page(Measured, BrowserTest):
    def test_a_users_page_has_their_kinds_and_keeps_names_as_text(self):
        self.load(*(job(number, step("batch", 600, 1000, end=600), seconds=600, name=f"<img src=x>{number}") for number in (1, 2, 3)), job(4, user="bob", name="secret"))
        result = self.open_page("efficiency", "--user", "ana")
        self.assertEqual(self.rows("#kinds tbody"), [["<img src=x>#", 3, "2h, 4 CPUs, 7.8 GB, in cpu", "10m, 1 CPU, 1,000 MB", result["kinds"][0]["sbatch"]]])
        self.assertIn("used 25.0% of their CPUs", self.find("#summary").text)
        self.assertNotIn("secret", self.browser.page_source)
        self.open_page("efficiency")
        self.assertEqual([row[:3] for row in self.rows("#rows tbody")], [["ana", 3, 3], ["bob", 1, 0]])
