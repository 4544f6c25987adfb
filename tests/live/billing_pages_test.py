"""The pages about money, in a real browser, on a phone and on paper."""
import base64
import re
import subprocess

from billing_support import DAY, BillingTest, at, job
from browser import BrowserTest
from support import SOURCE

STATEMENT = ["statement", "--month", "2026-10", "--rates", "rates.toml"]
USAGE = ["usage", "--by", "role,user", "--every", "month", "--rates", "rates.toml"]


class BillingPages(BrowserTest, BillingTest):
    def import_a_centre(self, users):
        """The costliest user has GPUs alone."""
        self.write("rates.toml", 'currency = "EUR"\n[rates]\ncpus = 0.04\ngpus = 2.4\n')
        self.import_jobs([job(n, f"mary-ann-{n}", f"life-sciences/group-{n % 40}", "2026-10-02", 5, cpus=64, partition="standard") for n in range(users - 1)]
                         + [job("big", "gpu-only", "vision", "2026-10-02", 600, cpus=0, gpus=900, partition="accelerated")])

    def sheets(self):
        pdf = base64.b64decode(self.browser.execute_cdp_cmd("Page.printToPDF", {})["data"])
        return subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode().split("\f")

    def on_a_phone(self):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.browser.refresh()
        self.assertLessEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), 390)
        clipped = "it.getBoundingClientRect().right > 390 || it.scrollWidth > it.clientWidth + 1 ? it.textContent : null"
        self.assertEqual([text for text in self.each("td, .totals dd, .table", clipped) if text], [])

    def test_no_row_is_hidden_and_each_sheet_has_the_headings(self):
        self.import_a_centre(1692)
        for command, table, heading in ((STATEMENT, "#lines", r"hours\s+price\s+amount"), (USAGE, "#rows", r"jobs\s+CPU-hours\s+GPU-hours")):
            self.open_page(*command)
            self.assertEqual(self.each(table + " tbody tr", "it.offsetHeight > 0"), [True] * 1692)
            sheets = [sheet for sheet in self.sheets() if "mary-ann-" in sheet and re.search(r"mary-ann-\d+\s+(standard|1 )", sheet)]
            self.assertGreater(len(sheets), 20)
            for sheet in sheets:
                self.assertRegex(sheet, heading)
            paper = "".join(sheets)
            self.assertRegex(paper, r"vision\s+gpu-only .* 1,296,000.00")
            self.assertEqual(len(re.findall(("2026-10-01 +" if command is USAGE else "") + r"life-sciences/group-\d+ +mary-ann-\d+ ", paper)), 1691)

    def test_a_name_and_its_cost_are_seen_together_on_a_phone(self):
        self.import_a_centre(5)
        self.output("credit", "--job", "big", "--reason", "<img src=x> " + "the cooling failed, and " * 5)
        for command, table in ((STATEMENT, "#lines"), (USAGE, "#rows")):
            self.open_page(*command)
            self.on_a_phone()
            self.assertRegex(next(row for row in self.each(table + " tbody tr", "it.offsetHeight < 120 && it.innerText") if "gpu-only" in row), "1,296,000.00")
            self.assertEqual(self.texts("img"), [])

    def test_the_statement_has_the_figures_of_its_json_and_can_be_repeated(self):
        self.import_a_centre(5)
        self.close("2026-10")
        result = self.open_page("statement", "--month", "2026-10", "--role", "life-sciences")
        self.assertEqual(self.rows("#lines tbody"), [[line[key] for key in ("role", "user", "partition", "resource", "hours", "price", "amount")] for line in result["lines"]])
        self.assertEqual(self.texts("#totals dd")[-1], "51.20")
        self.assertEqual(self.json(*self.find("#again").text.split()[1:]), result)

    def test_an_empty_page_names_its_filter(self):
        self.import_a_centre(2)
        self.open_page("statement", "--month", "2026-09", "--rates", "rates.toml", "--role", "vision")
        self.assertEqual(self.find("#nothing").text, 'No priced use of role "vision" is recorded in 2026-09.')
        self.open_page("usage", "--role", "vision", "--partition", "standard")
        self.assertIn('no use of role "vision" in partition "standard" is recorded', self.find("#nothing").text)

    def test_a_budget_burns_down(self):
        self.import_jobs([job(day, "ana", "eng", at("2026-01-01") + day * DAY, 24) for day in range(3)])
        self.output("grant", "--role", "eng", "--amount", 240, "--unit", "cpus", "--from", "2026-01-01", "--to", "2026-02-01")
        self.open_page("budget")
        chart = self.charts("#burn-down")[0]
        self.assertEqual([point["y"] for point in chart["left"]], [240, 216, 192, 168, 168])
        self.assertEqual(chart["at this pace"][-1], {"x": at("2026-01-11"), "y": 0})
        self.on_a_phone()

    def test_the_report_has_the_figures_of_its_json(self):
        self.output("import", SOURCE / "examples/slurm-day", "--tz", "UTC")
        result = self.open_page("report", "--from", "2026-03-02 08:00", "--to", "2026-03-02 16:00", "--rates", "rates.toml")
        self.assertEqual(self.rows("#utilization tbody")[0][-2:], [each["cluster"]["utilization"]["cpus"] for each in (result, result["before"])])
        self.assertEqual(self.texts("#worst li"), [each["summary"] for each in result["findings"]])
        self.on_a_phone()
