"""Headless Chromium, which fails a test on a script error or a request to the outside."""
import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from support import ProgramTest


class BrowserTest(ProgramTest):
    @classmethod
    def setUpClass(cls):
        options = webdriver.ChromeOptions()
        for flag in ("headless=new", "disable-dev-shm-usage", "disable-background-networking", "window-size=1200,900",
                     "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
            options.add_argument("--" + flag)
        if os.geteuid() == 0:  # Chromium does not start as root with its sandbox
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        super().setUp()
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.home = self.folder.as_uri()

    def tearDown(self):
        self.browser.get("about:blank")
        self.assertEqual([entry for entry in self.browser.get_log("browser") if entry["level"] != "DEBUG" and "status of 40" not in entry["message"]], [])
        self.assertEqual([url for url in self.requests() if not url.startswith((self.home, "data:", "blob:", "chrome:"))], [])

    def requests(self):
        """Since the last call."""
        messages = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        return [each["params"]["request"]["url"] for each in messages if each["method"] == "Network.requestWillBeSent"]

    def open_page(self, *command):
        """Returns the same result as JSON."""
        self.output(*command, "--format", "html", "-o", "page.html")
        self.browser.get((self.folder / "page.html").as_uri())
        return self.json(*command, *(["--series"] if command[0] in ("audit", "usage") else []))

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def choose(self, selector, option):
        Select(self.find(selector)).select_by_visible_text(option)

    def each(self, selector, expression):
        return self.browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def rows(self, selector):
        """Each cell as its exact figure, or else as its text."""
        return self.each(selector + " tr", "[...it.cells].map(({dataset, textContent}) => "
                                           "dataset.exact && !isNaN(dataset.exact) ? Number(dataset.exact) : textContent)")

    def charts(self, selector):
        """For each chart, its points by the label of their series."""
        return self.each(selector + " canvas", "Object.fromEntries(Chart.getChart(it).data.datasets.map(({label, data}) => [label, data]))")
