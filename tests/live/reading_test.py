"""Reports speak their reader's language, and their marks and totals agree with what they show."""
import base64
import re
import subprocess

from browser import BrowserTest
from kubernetes_objects import START, node, pod, watch_of
from support import SOURCE, ProgramTest

LONG_KEYS = [word for key in ("slurm.qos.normal.MaxTRESPerUser=gres/gpu=1,gres/gpu=8", "slurm.PriorityDecayHalfLife=1-00:00:00", "slurm.PriorityWeightFairshare=10000",
                              "slurm.account.engineering.GrpTRESRunMins=cpu=900000") for word in ("--vary", key)]


class Words(BrowserTest):
    def check(self, commands, own_word):
        for command in commands:
            self.open_page(*command)
            self.each("details", "it.open = true")
            self.each("pre", "it.remove()")
            page, text = self.find("body").text, re.sub(r"Next: .*", "", self.output(*command))
            self.assertNotRegex(page, r"(?<!\w)--[a-z]", command)
            for shown in (page, " ".join(text.split())):
                self.assertNotRegex(shown, r"(?i)\b(roles?|agents?|frameworks?|offers?)\b(?![.=]\w)|such work|nobody is blamed|memory of [\d,]+ GB|:\d\d\.\d|0\.00\ds", command)
                self.assertIn(own_word, shown.lower(), command)
                if own_word == "namespace":
                    self.assertNotRegex(shown, r"\bjobs?\b|\bJobs\b|JobAcct", command)
                if re.search("entitled|starved|short of", shown):
                    self.assertRegex(shown, "ideal fair share|nominal quota|Kueue's quotas", command)

    def test_slurms(self):
        self.output("import", SOURCE / "tests/lab/days/campus1", "--tz", "UTC")
        self.check([["audit"], ["explain", "--account", "physics"], ["explain", "--job", "528"], ["report"], ["usage", "--by", "account"], ["efficiency", "--by", "account"],
                    ["replay", "--set", "slurm.PriorityWeightFairshare=0"], ["statement", "--month", "2026-03", "--rates", SOURCE / "examples/rates.toml", "--force"]], "account")

    def test_kueues(self):
        self.output("import", SOURCE / "examples/kueue-capture")
        self.check([["audit"], ["explain", "--namespace", "language"], ["report"], ["usage", "--by", "namespace"], ["replay", "--set", "kueue.fairSharing=true"],
                    ["efficiency", "--by", "namespace"]], "namespace")
        self.assertEqual(self.json("report")["lost"]["preempted"]["jobs"], 19)

    def test_notes_on_pods_that_still_run_or_never_could(self):
        self.write("watch", watch_of(*(("ADDED", each) for each in (
            node("n1"), pod("done", "4", bound=0, ended=50), pod("running", "2", space="b", bound=50), pod("huge", "64"), pod("late", "1", space="b", made=10),
            pod("sizeless", "0", bound=0, ended=9)))))
        self.output("import", "watch", "--to", START + 100)
        self.assertIn("Pods that were still running", self.output("usage"))
        self.assertIn("Workloads in the baseline that can never start", self.output("replay", "--set", "roles.a.weight=2"))
        self.check([["audit"], ["explain", "--namespace", "b"], ["report"], ["usage", "--by", "namespace"], ["replay", "--set", "roles.a.weight=2"]], "namespace")

    def test_a_narrowed_reader_hears_of_other_accounts(self):
        self.output("import", SOURCE / "tests/lab/days/campus1", "--tz", "UTC")
        summary = self.json("explain", "--account", "chemistry", "--within", "chemistry")["summary"]
        self.assertIn("other accounts", summary)
        self.assertNotIn('"others"', summary)


class Remedies(ProgramTest):
    def test_a_shorter_limit_and_another_partition_are_named_only_where_they_would_have_helped(self):
        self.write("nodes.psv", "NODELIST|CPUS|MEMORY|GRES|PARTITION\na1|8|1000|(null)|a\nb1|8|1000|(null)|b\n")
        self.write("slurm.conf", "ClusterName=c\nPriorityType=priority/basic\nSchedulerType=sched/backfill\nSelectType=select/cons_tres\n")
        rows = [(1, "a", 0, 0, 7200, 4, "02:00:00"), (2, "a", 10, 7200, 9000, 8, "01:00:00"), (3, "a", 20, 9000, 9600, 4, "04:00:00"), (4, "b", 0, 0, 3620, 8, "02:00:00")]
        self.write("jobs.psv", "JobID|User|Account|Partition|Submit|Start|End|State|NodeList|AllocTRES|Timelimit\n" + "".join(
            f"{job}|ana|lab|{where}|{1772409600 + submit}|{1772409600 + start}|{1772409600 + end}|COMPLETED|{where}1|cpu={cpus},node=1|{limit}\n"
            for job, where, submit, start, end, cpus, limit in rows))
        self.output("import", "jobs.psv", "slurm.conf", "--nodes", "nodes.psv")
        remedies = lambda job: [(each["time_limit_s"], each["partition"], each["sooner_s"]) for each in self.json("explain", "--job", job)["remedies"]]
        self.assertEqual(remedies(3), [(780, None, 8980), (None, "b", 5380)])
        self.assertEqual(remedies(2), [(None, "b", 3580)])
        self.assertEqual(remedies(1), [])


class Marks(BrowserTest):
    def setUp(self):
        super().setUp()
        self.output("import", SOURCE / "examples/slurm-day", "--tz", "UTC")

    def test_unbeaten_goes_by_what_is_shown_and_the_baseline_is_a_rival(self):
        for values, resource in (("gres/gpu=6,gres/gpu=8,gres/gpu=12", "cpus"), ("gres/gpu=4,gres/gpu=6", "cpus"), ("gres/gpu=6,gres/gpu=8,gres/gpu=12", "gpus")):
            result = self.open_page("sweep", "--vary", "slurm.qos.normal.MaxTRESPerUser=" + values, *(["--resources", resource] * (resource != "cpus")))
            points = [(each["wait_mean_s"], each["shortfall"][resource]) for each in (result["baseline"], *(row["outcome"] for row in result["rows"]))]
            right = [not any(other != point and other[0] <= point[0] and other[1] <= point[1] for other in points) for point in points]
            self.assertEqual([result["baseline_unbeaten"], *(row["unbeaten"] for row in result["rows"])], right)
            self.assertEqual({row[0] or 0: row[-1] == "* unbeaten" for row in self.rows("#rows tbody")}, dict(enumerate(right)))

    def test_a_search_says_whom_its_protection_spared(self):
        result = self.open_page("tune", "--protect", "1%", "--role", "physics", "--vary", "slurm.account.physics.Share=1000")
        self.assertRegex(result["summary"], r'^Some settings lower .* --protect rules them all out.* the mean wait of "\S+" rises from')
        self.assertIn(result["ruled_out"]["harm"], self.find(".lead").text)
        self.assertEqual(len(self.rows("#rows tbody")), 2)

    def test_a_findings_number_does_not_depend_on_top_and_charts_say_what_they_mark(self):
        flags = ("audit", "--by", "user", "--for", "1s", "--below", "99%")
        every = [each["summary"] for each in self.json(*flags, "--top", 5000)["findings"]]
        self.assertGreater(len(every), 100)
        for top in (1, 7, 60):
            self.assertEqual([each["summary"] for each in self.json(*flags, "--top", top)["findings"]], every[:top])
        self.open_page(*flags, "--top", 7)
        self.assertIn(f"mark only the 7 findings that are listed above, of {len(every):,}", self.find("#marked").text)

    def test_nested_rows_stay_under_their_parent_and_mixed_units_do_not_sort(self):
        self.open_page("usage", "--by", "account")
        for _ in range(2):
            self.find("#tree th:nth-child(3) button").click()
            roles = [row[0].strip() for row in self.rows("#tree tbody")]
            self.assertEqual([role.split("/")[0] for role in roles], [top for top in roles if "/" not in top for role in roles if role.startswith(top)])
        for role, unit in (("science", "cpus"), ("engineering", "gpus")):
            self.output("grant", "--role", role, "--amount", 9000, "--unit", unit, "--from", "2026-01-01", "--to", "2027-01-01")
            self.open_page("budget")
            self.assertEqual(bool(self.texts("#rows th button")), unit == "cpus")

    def test_a_sweep_of_long_keys_keeps_its_results_on_a_phone_and_on_paper(self):
        self.open_page("sweep", *LONG_KEYS)
        warning, = (row[-1] for row in self.rows("#rows tbody") if "strands" in row[-1])
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.assertLessEqual(max(self.each("#rows td, .subtitle", "it.getBoundingClientRect().right")), 375)
        paper = self.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})["data"]
        text = subprocess.run(["pdftotext", "-raw", "-", "-"], input=base64.b64decode(paper), capture_output=True, check=True).stdout.decode()
        self.assertIn(warning.replace(" ", ""), "".join(text.split()))
