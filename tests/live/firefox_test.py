"""Printing and downloads in a second browser. Debian has no driver for Firefox, so this speaks its own protocol, Marionette."""
import base64
import json
import socket
import subprocess
import unicodedata

from reading_test import LONG_KEYS
from support import SOURCE, ProgramTest, wait_until


class Firefox(ProgramTest):
    def setUp(self):
        super().setUp()
        profile = self.folder / "profile"
        profile.mkdir()
        settings = {"marionette.port": 0, "network.dns.disabled": True, "browser.download.folderList": 2, "browser.download.dir": str(self.folder),
                    "browser.download.alwaysOpenPanel": False}
        (profile / "user.js").write_text("".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()))
        firefox = self.start(args=["firefox-esr", "--headless", "--marionette", "--profile", profile], env={"HOME": str(self.folder), "PATH": "/usr/bin:/bin"},
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port = wait_until(lambda: (profile / "MarionetteActivePort").exists() and (profile / "MarionetteActivePort").read_text().strip(), 180)
        self.channel = self.enterContext(self.enterContext(socket.create_connection(("127.0.0.1", int(port)), timeout=180)).makefile("rwb"))
        self.receive()
        self.call("WebDriver:NewSession")
        self.addCleanup(lambda: (self.call("Marionette:Quit"), firefox.wait(60)))
        self.output("import", SOURCE / "examples/slurm-day", "--tz", "UTC")

    def receive(self):
        return json.loads(self.channel.read(int(b"".join(iter(lambda: self.channel.read(1) or b":", b":")))))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self.channel.write(b"%d:%s" % (len(message), message))
        self.channel.flush()
        *_, error, result = self.receive()
        self.assertIsNone(error)
        return (result or {}).get("value")

    def open_page(self, *command):
        self.output(*command, "--format", "html", "-o", f"{command[0]}.html")
        self.call("WebDriver:Navigate", url=(self.folder / f"{command[0]}.html").as_uri())

    def test_pages_print_whole_on_a4_and_save_their_csv(self):
        statement = ("statement", "--month", "2026-03", "--rates", SOURCE / "examples/rates.toml")
        for command in (("sweep", *LONG_KEYS), statement, ("audit",), ("efficiency",)):
            self.open_page(*command)
            cells = self.call("WebDriver:ExecuteScript", script="return [...document.querySelectorAll('main > section > .table td')].map((it) => it.textContent)", args=[])
            paper = base64.b64decode(self.call("WebDriver:Print", page={"width": 21, "height": 29.7}, shrinkToFit=False))
            text = "".join(subprocess.run(["pdftotext", "-raw", "-", "-"], input=paper, capture_output=True, check=True).stdout.decode().split())
            text = unicodedata.normalize("NFKC", text)  # ligatures
            self.assertGreater(len(cells), 10)
            self.assertEqual([cell for cell in cells if "".join(cell.split()) not in text], [], command)
        for command in (statement, ("usage",), ("efficiency",)):
            self.open_page(*command)
            button, = self.call("WebDriver:FindElement", using="css selector", value="#download").values()
            self.call("WebDriver:ElementClick", id=button)
            expected = "\ufeff" + self.output(*command, "--format", "csv")
            wait_until(lambda: [file.read_text() for file in self.folder.glob(f"{command[0]}-*.csv")] == [expected])
