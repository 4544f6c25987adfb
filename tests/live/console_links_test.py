"""The console leads from a question to its answer, in a real browser."""
import subprocess
from urllib.parse import parse_qs, urlsplit

from console_support import ConsoleTest
from slurm_support import CollectTest
from support import SECRETS, SOURCE, TOKENS, wait_until

LEADER = "secret-of-the-group-0123456789"


class Links(ConsoleTest):
    def leader_of(self, role):
        self.write("tokens.toml", TOKENS + f'[[tokens]]\nname = "leader"\nsecret = "{LEADER}"\naccess = "reader"\nroles = ["{role}"]\n')

    def asked(self):
        return {name: value for name, (value,) in parse_qs(urlsplit(self.browser.current_url).query).items()}

    def visit_group(self, name):
        self.assertEqual(self.find("h1").text, f"Account {name}")
        for link, title in (("usage", "Usage"), ("waits", "Why jobs waited"), ("bill", "Statement"), ("budgets", "Budgets"), ("efficiency", "What jobs really used")):
            self.follow(f".group a.{link}")
            self.assertEqual((self.find("h1").text, self.asked()["role"]), (title, name))
            self.follow("#console")

    def test_a_groups_leader_lands_on_their_group(self):
        self.leader_of("vision")
        daemon = self.serve_day()
        self.open_console(daemon.url, LEADER)
        self.visit_group("engineering/vision")
        self.assertNotIn("matches nothing", self.find("body").text + daemon.log.read_text())

    def test_also_if_it_is_idle(self):
        self.leader_of("geology")
        self.output("import", "-", input=(SOURCE / "examples/slurm-day/assoc.psv").read_text().replace("climate", "geology"))
        self.output("import", SOURCE / "examples/slurm-day/sacct.psv", "--tz", "UTC")
        self.open_console(self.serve("--rates", SOURCE / "examples/rates.toml").url, LEADER)
        self.visit_group("science/geology")

    def test_a_misspelt_role_is_warned_of(self):
        self.leader_of("visoin")
        daemon = self.serve_day()
        self.open_console(daemon.url, LEADER)
        self.assertIn('account "visoin", which matches nothing', self.find(".caveat").text)
        self.assertIn('"visoin", which matches nothing', daemon.log.read_text())

    def test_tenants_jobs_and_findings_lead_to_their_explanations(self):
        self.open_console(self.serve_day().url)
        self.follow("#audit")
        audit = self.browser.current_url
        self.find("#findings summary").click()
        self.follow("#findings a.why")
        self.assertRegex(self.find("#summary").text, r"^Account .* Your jobs waited")
        job = self.find("#longest a").text
        self.follow("#longest a")
        self.assertTrue(self.find("#summary").text.startswith(f'Job "{job}" of user'))
        self.browser.get(audit)
        account = self.find("#rows a").text
        self.follow("#rows a")
        self.assertIn(account, self.find(".subtitle").text)

    def test_choices_hold_for_every_report_and_can_be_mailed(self):
        self.open_console(self.serve_day().url)
        self.fill(**{"from": "2026-03-02", "from-time": "06:00", "to": "2026-03-03", "tz": "Asia/Tokyo"})
        self.choose("[name=by]", "user")
        for button in ("#audit", "#usage", "#efficiency", "#statement", "#report", "#budget"):
            self.follow(button)
            self.assertEqual(self.asked()["tz"], "Asia/Tokyo")
            if button != "#budget":
                self.assertIn("(Asia/Tokyo)", self.find(".subtitle").text)
            self.follow("#console")
            self.assertEqual(self.asked(), {"from": "2026-03-02 06:00", "to": "2026-03-03", "tz": "Asia/Tokyo", "by": "user"})
        mailed = self.browser.current_url
        self.browser.delete_all_cookies()
        self.browser.get(mailed)
        self.sign_in("wrong")
        self.sign_in(SECRETS["viewer"])
        self.assertEqual(self.each("#period input, [name=by]", "it.value"), ["2026-03-02", "06:00", "2026-03-03", "", "Asia/Tokyo", "user"])

    def test_signing_in_leads_nowhere_else(self):
        daemon = self.serve_day()
        for place in ("//example.org", "https://example.org", "v1/../../x", "v1/usage?%0D%0AX:1"):
            self.assertEqual(daemon.call("POST", "/sign-in", f"token={SECRETS['viewer']}&next={place}", None).headers["Location"], "./")

    def test_a_replay_keeps_its_address_and_its_answer(self):
        daemon = self.serve_day()
        self.open_console(daemon.url)
        self.fill(set="slurm.PriorityWeightAge=0")
        self.follow("#replay")
        address, answer = self.browser.current_url, self.find("main").text
        self.output("import", "-", input="job,user,role,start,end,cpus\nlate,u1,physics,1772430000,1772440000,100\n")
        self.browser.get(daemon.url)
        self.browser.get(address)
        self.assertEqual(self.find("main").text, answer)

    def test_over_its_own_tls(self):
        subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test".split(), cwd=self.folder, check=True, capture_output=True)
        self.leader_of("vision")
        self.browser.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
        self.open_console(self.serve_day("--tls-cert", "cert.pem", "--tls-key", "key.pem").url, LEADER)
        self.assertTrue(self.browser.current_url.startswith("https://"))
        self.visit_group("engineering/vision")


class WhileItFollowsSlurm(CollectTest, ConsoleTest):
    def test_the_console_keeps_up_and_its_links_work(self):
        self.collect_at(27)
        daemon = self.serve("--follow-slurm", "--every", "1s", env=self.environment)
        self.set_time(30)
        self.open_console(daemon.url)
        wait_until(lambda: "2026-03-02 06:00" in self.texts(".subtitle")[0] or "2026-03-02 05:5" in self.texts(".subtitle")[0])
        self.assertEqual(self.rows("#roles thead")[0][0], "account")
        self.browser.get(self.each("#roles a", "it.href")[0])
        self.assertRegex(self.find("#summary").text, "^Account .* waited")
