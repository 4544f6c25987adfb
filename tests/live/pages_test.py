"""The pages, in a real browser."""
import base64
import csv
import io
import itertools
import json
import re
import subprocess

from browser import BrowserTest
from selenium.webdriver import ActionChains, Keys
from support import SOURCE, event, lines_of, wait_until

ODD_NAMES = ["</script><img src=x>", "=1+1", "数据科学", "فريق البيانات", "<!--<script>", "{{title}}", "__proto__", 'a"b&amp;']


class Pages(BrowserTest):
    def run_week(self):
        week = list(map(json.loads, (SOURCE / "examples/week.jsonl").read_text().splitlines()))
        week.append(event("policy_changed", t=1772625600, patch={"roles": {"eng": {"weight": 2}}}))
        self.output("run", "-", input=lines_of(sorted(week, key=lambda each: each["t"])))

    def import_jobs(self, rows, *flags):
        text = io.StringIO()
        csv.writer(text).writerows([["job", "user", "role", "submit", "start", "end", "cpus"], *rows])
        self.output("import", "-", "--tz", "UTC", *flags, input=text.getvalue())

    def download(self):
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(self.folder)})
        self.find("#download").click()
        return wait_until(lambda: next((file.read_text("utf-8-sig") for file in self.folder.glob("usage-*.csv")), None))

    def assert_fits_a_phone(self):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 375, "height": 800, "deviceScaleFactor": 1, "mobile": False})
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        self.browser.refresh()
        self.assertLessEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), 375)

    def test_audit(self):
        self.run_week()
        result = self.open_page("audit", "--top", 20, "--tz", "Asia/Kolkata")
        self.assertEqual(self.texts(".summary"), [finding["summary"] for finding in result["findings"]])
        self.assertEqual(self.texts("#root, #size"), [str(result["ledger"]["size"]), result["ledger"]["root"]])
        self.assertCountEqual(self.rows("#rows .table:first-of-type tbody"), [
            [row["role"], *(row[figure].get("cpus", 0) for figure in ("used", "entitled", "shortfall", "excess"))] for row in result["rows"]])
        self.assertEqual(self.rows("#marks tbody"), [["2026-03-04 17:30:00", "roles.eng.weight=2"]])

        for resource, size in (("mem", 1024), ("cpus", 1)):
            self.choose("#resource", resource)
            for name, chart in zip(self.texts("#tracks figcaption"), self.charts("#tracks"), strict=True):
                area = sum(left["y"] * (right["x"] - left["x"]) for left, right in zip(chart["used"], chart["used"][1:])) * size
                self.assertAlmostEqual(area / next(row for row in result["rows"] if row["role"] == name)["used"][resource], 1, places=3)
        self.choose("#level", "peak")
        self.assertEqual(max(point["y"] for chart in self.charts("#tracks") for point in chart["used"]), 192)

        self.find("#findings .more").click()
        index, finding = [each for each in enumerate(result["findings"]) if each[1]["kind"] == "starvation"][-1]
        item = f"#findings ol > li:nth-child({index + 1})"
        self.find(item + " summary").click()
        zoomed = wait_until(lambda: self.charts(item))[0]["short"]
        self.assertLess(zoomed[-1]["x"] - zoomed[0]["x"], 6 * 3600)
        self.assertGreater(max(point["y"] for point in zoomed), 0)
        self.assertEqual([row[1] for row in self.rows(item + " .causes tbody")], [cause["cpus"] for cause in finding["causes"].values()])
        self.assertEqual([row[:2] for row in self.rows(item + " .holders tbody")], [[each["role"], each["excess"]["cpus"]] for each in finding["held_by"]])
        self.assert_fits_a_phone()

    def test_explain_draws_the_wait_by_reason(self):
        self.output("import", SOURCE / "examples/slurm-day", "--tz", "UTC")
        for subject in (["--job", 56], ["--role", "vision"]):
            result = self.open_page("explain", *subject)
            self.assertEqual(" ".join(self.texts("main > p, #why li, #remedies li")), result["summary"])
            shown = dict(row[:2] for row in self.rows("#reasons tbody"))
            self.assertEqual(list(shown.values()), list(result["wait"].values()))
            self.assertCountEqual(self.charts("#over-time")[0], shown)
            for reason, points in self.charts("#over-time")[0].items():
                area = sum(left["y"] * (right["x"] - left["x"]) for left, right in zip(points, points[1:]))
                self.assertAlmostEqual(area, shown[reason], places=3)
        self.assertEqual([row[0] for row in self.rows("#longest tbody")], [job["job"] for job in result["longest"]])
        self.assert_fits_a_phone()

    def test_replay_and_its_shadow(self):
        self.run_week()
        result = self.open_page("replay", "--set", "offers.chunk=cpus:4", "--noise", 2)
        sides = ("recorded", "baseline", "candidate")
        self.assertEqual(self.texts("#changes code"), result["changes"])
        self.assertEqual([row for row in self.rows("#sides") if "mean wait" in row[0]], [["mean wait", *(result[side]["wait_mean_over_runs_s"] for side in sides)]])
        for key in ("role", "user"):
            self.assertCountEqual([[row[0], *row[3:5]] for row in self.rows(f"#{key}s tbody")],
                                  [[row[key], *(row[side]["wait_mean_over_runs_s"] for side in sides[1:])] for row in result[key + "s"]])
        self.assertEqual([row[0] for row in self.rows("#moved tbody")], [job["job"] for job in result["moved_most"]])
        curves = self.charts("#waits")[0]
        self.assertEqual([curves[side][-6]["x"] for side in sides], [result[side]["wait_p95_s"] for side in sides])
        self.assertEqual(self.texts("#notes li"), result["notes"])
        self.assert_fits_a_phone()
        result = self.open_page("replay", "--shadow", "--set", "offers.chunk=cpus:4")
        self.assertIn(f"{result['cycles_changed']} of {result['cycles']} cycles", self.find("#divergence").text)

    def test_tune(self):
        self.run_week()
        result = self.open_page("tune", "--vary", "offers.chunk=agent,25%,task")
        self.assertEqual(self.texts("#choice .lead"), [result["summary"]])
        self.assertEqual(self.texts("#choice pre"), ['offers.chunk = "task"  # in the policy'])
        self.assertEqual([row[1] for row in sorted(self.rows("#rows tbody"))][1:], [each["settings"]["offers.chunk"] for each in result["tries"]])

    def test_sweep(self):
        self.run_week()
        result = self.open_page("sweep", "--vary", "offers.chunk=agent,25%,task")
        points = self.charts("#plot")[0]
        for label, is_unbeaten in (("unbeaten", True), ("beaten", False)):
            self.assertEqual([(point["x"], point["y"]) for point in points[label]], [
                (row["outcome"]["wait_mean_s"], row["outcome"]["shortfall"]["cpus"] / 3600) for row in result["rows"] if row["unbeaten"] == is_unbeaten])
        self.assertEqual([row[3] for row in sorted(self.rows("#rows tbody"))][1:], [row["outcome"]["wait_mean_s"] for row in result["rows"]])
        self.assert_fits_a_phone()

    def test_usage(self):
        self.run_week()
        self.write("rates.toml", 'currency = "EUR"\n[rates]\ncpus = 0.04\n')
        command = ["usage", "--by", "role,user", "--rates", "rates.toml", "--tz", "America/New_York", "--from", "2026-03-03"]
        result = self.open_page(*command)
        expected = [[row["role"], row["user"], row["jobs"], row["used"]["cpus"], row["cost"]] for row in result["rows"]]
        self.assertCountEqual([[*row[:4], row[-1]] for row in self.rows("#rows tbody")], expected)
        self.assertEqual(self.rows("#rows tfoot")[0][-1], result["total"]["cost"])
        self.assertEqual(self.texts("#totals dd")[0], f"{result['total']['used']['cpus'] / 3600:,.0f}")
        self.choose("#resource", "mem")
        self.assertAlmostEqual(sum(map(sum, self.charts("#over-time")[0].values())), result["total"]["used"]["mem"] / 1024 / 3600)
        for descending in (True, False):
            self.find("#rows th:nth-child(4) button").click()
            self.assertEqual([row[3] for row in self.rows("#rows tbody")], sorted((row[3] for row in expected), reverse=descending))
        self.assertEqual(self.download(), self.output(*command, "--format", "csv"))
        self.assertEqual(self.json(*self.find("#again").text.replace("RATES", "rates").split()[1:]), self.json(*command))
        self.assertEqual(self.json(*self.find("#check").text.split()[1:])["ledger"], result["ledger"])
        self.assert_fits_a_phone()

    def test_many_tenants_are_grouped_and_a_brief_peak_is_kept(self):
        year = 365 * 86400
        self.import_jobs([(n, f"u{n}", f"all/r{n}", 0, 0, year if n < 20 else 86400, 1) for n in range(2000)] + [("peak", "u0", "all/r0", 10**7, 10**7, 10**7 + 1, 500)])
        total = self.open_page("usage", "--by", "role")["total"]["used"]["cpus"]
        self.assertEqual(sum(row[2] for row in self.rows("#rows tbody")), total)
        self.assertEqual(len(self.charts("#over-time")[0]), 8)
        self.assertAlmostEqual(sum(map(sum, self.charts("#over-time")[0].values())), total / 3600)
        self.assertEqual([(row[0], row[3]) for row in self.rows("#tree tbody")[:2]], [("all", total), ("   all/r0", year + 500)])
        self.open_page("audit")
        self.assertFalse(self.find("#rows tbody tr:last-child").is_displayed())
        self.find("#rows .more").click()
        self.assertTrue(self.find("#rows tbody tr:last-child").is_displayed())
        self.assertEqual(self.texts("#tracks figcaption")[::11], ["all/r0", "all other roles together"])
        self.assertEqual([max(point["y"] for point in chart["peak of use"]) for chart in self.charts("#tracks")[::11]], [501, 1989])

    def test_odd_names_are_text_everywhere(self):
        self.import_jobs([(name, name, name, 0, 3600 * n, 3600 * (n + 1), 8) for n, name in enumerate(ODD_NAMES)], "--agent-count", 1, "--agent-resources", "cpus:8")
        weight = f"roles.{json.dumps(ODD_NAMES[0])}.weight"
        for command, table in ((["audit"], "#rows"), (["audit", "--by", "user"], "#rows"), (["replay", "--set", "offers.chunk=50%"], "#users"), (["usage"], "#rows")):
            self.open_page(*command)
            self.assertCountEqual([row[0] for row in self.rows(table + " tbody")], ODD_NAMES)
            self.each("summary", "it.click()")
            self.assertEqual(self.texts("img"), [])
        self.assertCountEqual([row["user"] for row in csv.DictReader(io.StringIO(self.download()))], [re.sub("^=", "'=", name) for name in ODD_NAMES])
        for name in ODD_NAMES:
            self.open_page("explain", f"--user={name}")
            self.assertEqual(self.texts("img"), [])
        self.open_page("sweep", "--vary", weight + "=1,2")
        self.assertIn(weight, self.texts("th"))

    def test_an_empty_ledger_or_period_says_so(self):
        self.serve(ledger="empty").stop()
        self.run_week()
        for where in (["--ledger", "empty"], ["--from", "2030-01-01"]):
            for command in (["audit"], ["usage"], ["replay"], ["replay", "--shadow"], ["sweep", "--vary", "offers.chunk=25%"]):
                self.output(*command, *where, "--format", "html", "-o", "page.html")
                self.browser.get((self.folder / "page.html").as_uri())
                self.assertIn("nothing to show", self.find("#nothing").text)

    def test_a_sweep_labels_every_point_and_folds_no_unbeaten_row(self):
        self.run_week()
        result = self.open_page("sweep", "--vary", "offers.chunk=agent,50%,25%,cpus:4,fair-share,task", "--vary", "roles.eng.weight=1,2,3,5,9")
        unbeaten = [number for number, row in enumerate(result["rows"], 1) if row["unbeaten"]]
        shown = self.each("#rows tbody tr", "it.checkVisibility() ? Number(it.cells[0].textContent) : null")
        self.assertEqual(shown[1:len(unbeaten) + 1], unbeaten)
        labels = self.each("#plot canvas", "Chart.getChart(it).placedLabels")[0]
        self.assertCountEqual([(number, label["spot"]["unbeaten"]) for label in labels for number in label["spot"]["numbers"]],
                              [(number, number in unbeaten) for number in range(1, 31)])
        for one, other in itertools.combinations(labels, 2):
            self.assertTrue(abs(one["top"] - other["top"]) > 12 or abs(one["left"] - other["left"]) > (one["width"] + other["width"]) / 2)
        spot, canvas = labels[-1]["spot"], self.find("#plot canvas")
        ActionChains(self.browser).move_to_element_with_offset(
            canvas, round(spot["left"] - canvas.size["width"] / 2), round(spot["top"] - canvas.size["height"] / 2)).click().perform()
        wait_until(lambda: spot["numbers"][0] in self.each("tr.chosen", "it.checkVisibility() && Number(it.cells[0].textContent)"))
        ActionChains(self.browser).move_to_element(self.find("#rows tr.kept")).perform()
        self.assertRegex(self.each("#plot canvas", "Chart.getChart(it).tooltip.body[0].lines[0]")[0], rf"^{unbeaten[0]}\. ")

    def test_a_replay_lists_the_largest_real_changes_first_with_a_band_that_shows(self):
        self.run_week()
        self.open_page("replay", "--set", "offers.chunk=cpus:4", "--noise", 3)
        changes = self.each("#users tbody td:last-child", "it.matches('.good, .bad') ? Math.abs(it.dataset.exact) : 0")
        self.assertEqual(changes, sorted(changes, reverse=True))
        self.assertGreater(changes[0], 0)
        bands = self.each("#users tbody td:last-child", "it.textContent.includes('noise 0s') ? 99 : it.querySelector('.noise').getBoundingClientRect().width")
        self.assertGreater(min(bands), 5)
        self.assertEqual(set(self.each("#users svg", "getComputedStyle(it).backgroundColor")), {"rgba(0, 0, 0, 0)"})
        self.assert_fits_a_phone()
        self.assertEqual(set(self.each("#users tbody td", "it.checkVisibility() && it.getBoundingClientRect().right <= 375")), {True})

    def test_the_terminal_says_truly_what_a_replay_leaves_out(self):
        self.import_jobs([(n, "u", f"r{n}", 0, 600 * n, 600 * n + 600, 8) for n in range(40)], "--agent-count", 1, "--agent-resources", "cpus:8")
        command = ["replay", "--agent-count", 2, "--agent-resources", "cpus:8"]
        rows = [row for row in self.json(*command)["roles"] if row["fidelity"]["verdict"] != "far"]
        changes = {row["role"]: abs(row["candidate"]["wait_mean_s"] - row["baseline"]["wait_mean_s"]) for row in rows}
        text = " ".join(self.output(*command).split())
        self.assertEqual([changes[role] for role in re.findall(r" (r\d+) ", text)], sorted(changes.values(), reverse=True)[:12])
        same = list(changes.values()).count(0)
        self.assertIn(f"28 more roles: {len(rows) - 12 - same} with a change that is no larger, {40 - len(rows)} whose baseline is far "
                      f"from their record, {same} with no detectable change", text)

    def test_a_tooltip_stays_on_a_narrow_chart(self):
        self.run_week()
        self.open_page("sweep", "--vary", "offers.chunk=agent,fair-share", "--vary", "offers.reserve_after_s=3600", "--vary", "roles.eng.weight=2")
        self.assert_fits_a_phone()
        ActionChains(self.browser).move_to_element(self.find("#rows tr.kept td")).perform()
        left, width, room = self.each("#plot canvas", "[Chart.getChart(it).tooltip.x, Chart.getChart(it).tooltip.width, it.clientWidth]")[0]
        self.assertTrue(0 <= left < left + width <= room, (left, width, room))

    def test_an_audit_after_back_by_keyboard_and_on_paper(self):
        self.run_week()
        findings = self.open_page("audit", "--top", 20)["findings"]
        self.choose("#resource", "mem")
        self.browser.get("about:blank")
        self.browser.back()
        unit = {"cpus": "CPUs", "mem": "GB of memory"}[self.find("#resource").get_attribute("value")]
        self.assertEqual(set(self.each("#tracks canvas", "Chart.getChart(it).options.scales.y.title.text")), {unit})
        self.assertEqual(set(self.each("th:not(:empty)", "it.firstChild.tagName")), {"BUTTON"})
        (self.folder / "page.pdf").write_bytes(base64.b64decode(self.browser.execute_cdp_cmd("Page.printToPDF", {})["data"]))
        time_axes = subprocess.check_output(["pdftotext", self.folder / "page.pdf", "-"], text=True).count(", UTC")
        self.assertGreaterEqual(time_axes, sum(len(finding["series"]["tracks"]) for finding in findings))
        self.assertEqual(self.texts("details[open]"), [])
        self.find("#findings .more").send_keys(Keys.ENTER)
        self.assertEqual(self.browser.switch_to.active_element.text, "Show fewer")
