"""Signs in to a console, and follows its links."""
import json

from browser import BrowserTest
from support import SECRETS, SOURCE, wait_until


class ConsoleTest(BrowserTest):
    def sign_in(self, secret):
        self.find("[name=token]").send_keys(secret)
        self.follow("#sign-in")

    def follow(self, button):
        self.browser.execute_script("window.isOld = true")
        self.find(button).click()
        wait_until(lambda: self.browser.execute_script("return !window.isOld && document.readyState === 'complete'"))

    def fill(self, **fields):
        for name, value in fields.items():
            self.each(f"#reports [name={name}]", f"it.value = {json.dumps(value)}")

    def open_console(self, url, secret=SECRETS["viewer"]):
        self.home = url
        self.browser.get(url)
        self.sign_in(secret)

    def alert(self):
        return "".join(self.each("[role=alert]", "it.hidden ? '' : it.textContent"))

    def serve_day(self, *flags):
        self.output("import", SOURCE / "examples/slurm-day", "--tz", "UTC")
        return self.serve("--rates", SOURCE / "examples/rates.toml", *flags)
