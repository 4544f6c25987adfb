"""The console, in a real browser."""
import signal
import socket
import socketserver
import subprocess
import threading

from console_support import ConsoleTest
from support import SECRETS, TOKENS, agent, answer, event, framework, wait_until

PROXY = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {
    listen 127.0.0.1:%d ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /ledger/ { proxy_pass %s/; proxy_set_header X-Forwarded-Proto $scheme; }
  }
}
"""


class CuttingRelay(socketserver.BaseRequestHandler):
    """Passes one request on, and while the server `cuts`, only half of the reply."""

    def handle(self):
        if request := self.request.recv(1 << 16):
            with socket.create_connection(self.server.behind) as daemon:
                daemon.sendall(request.replace(b"keep-alive", b"close"))
                reply = daemon.makefile("rb").read()
            self.request.sendall(reply[:len(reply) // 2] if self.server.cuts else reply)


class Console(ConsoleTest):
    def test_a_reader_signs_in_watches_and_opens_reports(self):
        daemon = self.serve_fast("--set", "offers.chunk=50%")
        self.home = daemon.url
        self.browser.get(daemon.url)
        for secret, message in (("wrong", "not a token"), (SECRETS["spark"], "cannot read")):
            self.sign_in(secret)
            self.assertIn(message, self.find("[role=alert]").text)
        self.sign_in(SECRETS["viewer"])
        self.assertIn("No offer is open", self.texts("#offers")[0])

        role = "</script><img src=x>"
        daemon.send(agent("a1"), agent("a2"), framework("spark", role), event("job_submitted", job="j", framework="spark", role=role, resources="cpus:4", tasks=3))
        daemon.send(answer(daemon.offers("spark")[0], {"task": "t", "job": "j", "resources": "cpus:4"}, refuse_seconds=3600))
        daemon.call("PATCH", "/v1/policy?reason=%3Cb%3E", '{"offers": {"timeout_s": 3600}}')
        wait_until(lambda: self.texts("#size") == [str(daemon.get("/v1/status").json["ledger"]["size"])])
        status = daemon.get("/v1/status").json
        self.assertEqual([row[:3] for row in self.rows("#roles tbody")], [[role, 0.25, 0.75]])
        self.assertEqual([row[0] for row in self.rows("#offers tbody")], [offer["offer"] for offer in status["offers"]])
        self.assertEqual([row[0] for row in self.rows("#cycles tbody")], [cycle["cycle"] for cycle in status["cycles"]])
        self.assertIn(["offers.chunk=50%"], self.rows("#policy"))
        self.assertEqual(self.rows("#changes tbody")[0][1:], ["ops", "offers.timeout_s=3600", "<b>"])

        for button, title in (("#audit", "Fairness audit"), ("#usage", "Usage"), ("#replay", "Replay")):
            for start, is_empty in (("2000-01-01", False), ("2100-01-01", True)):
                self.browser.get(daemon.url)
                self.fill(**{"from": start, "to": ""})
                self.choose("[name=by]", "user")
                self.find("[name=set]").send_keys("offers.chunk=25%")
                self.follow(button)
                self.assertEqual((self.find("h1").text, bool(self.texts("#nothing"))), (title, is_empty))

        self.assertIn("default-src 'none'", daemon.get("/").headers["Content-Security-Policy"])
        cookie = {"Cookie": "; ".join(f"{each['name']}={each['value']}" for each in self.browser.get_cookies())}
        self.assertEqual(daemon.call("PATCH", "/v1/policy", "{}", None, cookie).status, 403)
        requests = self.requests()
        self.assertEqual([url for url in requests if "secret" in url or not url.startswith((daemon.url, "data:"))], [])
        self.browser.get(daemon.url)
        self.follow("#sign-out")
        self.assertEqual(self.find("h1").text, "Sign in")
        self.assertEqual(daemon.call("GET", "/v1/usage", None, None, cookie).status, 401)

    def test_old_figures_are_marked_and_the_console_recovers(self):
        daemon = self.serve_fast()
        relay = self.enterContext(socketserver.ThreadingTCPServer(("127.0.0.1", 0), CuttingRelay))
        relay.behind, relay.cuts, relay.daemon_threads = daemon.address, False, True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        self.addCleanup(relay.shutdown)
        self.open_console(f"http://127.0.0.1:{relay.server_address[1]}")
        is_dim = lambda: self.each("#live", "getComputedStyle(it).opacity") != ["1"]
        for name, begin, end in (("a1", lambda: setattr(relay, "cuts", True), lambda: setattr(relay, "cuts", False)),
                                 ("a2", lambda: daemon.process.send_signal(signal.SIGSTOP), lambda: daemon.process.send_signal(signal.SIGCONT))):
            self.addCleanup(end)
            begin()
            self.assertRegex(wait_until(self.alert), r"These figures are of .*\d\d:\d\d:\d\d")
            self.assertTrue(is_dim())
            end()
            size = daemon.send(agent(name))["size"]
            wait_until(lambda: self.texts("#size") == [str(size)] and not self.alert() and not is_dim())
        self.browser.get("about:blank")
        self.browser.get_log("browser")  # the cut replies

    def test_a_mistake_gets_a_page_that_names_the_field(self):
        self.open_console(self.serve_day().url)
        for fields, button, words in (({"from": "2026-03-09", "to": "2026-03-01"}, "#audit", "To must be after From"), ({"tz": "Mars"}, "#usage", "Zone: "),
                                      ({"set": "offers.chunck=1"}, "#replay", "Setting: ")):
            self.fill(**fields)
            self.follow(button)
            self.assertIn(words, self.alert())
            self.follow("#console")
            self.assertEqual({name: self.find(f"#reports [name={name}]").get_attribute("value") for name in fields}, fields)
            self.browser.get(self.home)
        self.browser.delete_all_cookies()
        self.follow("#audit")
        self.assertIn("Sign in to open", self.alert())
        self.sign_in(SECRETS["viewer"])
        self.assertEqual(self.find("h1").text, "Fairness audit")

    def test_a_replay_takes_dates_alone_and_states_its_period(self):
        self.import_days()
        self.open_console(self.serve().url)
        self.assertEqual(self.each("#period [type=date]", "it.value"), ["1970-01-01", "1970-01-04"])
        self.fill(**{"from": "1970-01-02", "to": "1970-01-03"})
        self.follow("#replay")
        self.assertIn("from 1970-01-02 00:00:00 to 1970-01-03 00:00:00", self.find(".subtitle").text)
        self.assertIn("Of the 1 job replayed", self.find("#headline").text)

    def import_days(self):
        rows = "".join(f"{day},ada,eng,{day * 86400 + 60},{day * 86400 + 60},{day * 86400 + 120},1\n" for day in range(3))
        self.output("import", "-", "--tz", "UTC", input="job,user,role,submit,start,end,cpus\n" + rows)

    def test_a_groups_leader_needs_nothing_else(self):
        secret = "secret-of-the-group-0123456789"
        self.write("tokens.toml", TOKENS + f'[[tokens]]\nname = "leader"\nsecret = "{secret}"\naccess = "reader"\nroles = ["vision"]\n')
        daemon = self.serve_day()
        longest = self.json("explain", "--role", "vision")["longest"][0]
        self.open_console(daemon.url, secret)
        for kind, name in (("job", longest["job"]), ("user", longest["user"]), ("account", "vision")):
            self.choose("#kind", kind)
            self.find("#subject").clear()
            self.find("#subject").send_keys(name)
            self.follow("#explain")
            self.assertRegex(self.find("#summary").text, f"{name}.* waited \\d")
            self.follow("#console")
        for button, title in (("#statement", "Statement"), ("#budget", "Budget"), ("#report", "report")):
            self.follow(button)
            self.assertIn(title.lower(), self.find("h1").text.lower())
            self.follow("#console")
        self.each("#search", "it.addEventListener('submit', (event) => event.preventDefault())")
        self.find("#subject").send_keys("1\n")
        self.assertTrue(self.find("#coming").is_displayed())

    def test_the_sign_in_page_says_why_and_two_daemons_keep_their_sessions(self):
        daemon, other = self.serve(), self.serve(ledger="other")
        self.open_console(other.url)
        self.open_console(daemon.url)
        self.home = "http://127.0.0.1:"
        self.browser.get(other.url)
        self.assertEqual(self.find("h1").text, "Console")
        self.browser.get(daemon.url)
        for tokens, status in ((TOKENS.replace(SECRETS["viewer"], "another-secret-0123456789"), 401), (TOKENS, 200)):
            self.write("tokens.toml", tokens)
            daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda: daemon.get("/v1/policy", "viewer").status == status)
        self.assertIn("withdrawn", wait_until(self.alert))
        self.sign_in(SECRETS["viewer"])
        self.browser.get("about:blank")
        daemon.stop()
        self.browser.get(self.serve("--listen", "%s:%d" % daemon.address).url)
        self.assertIn("restart", self.alert())

    def test_a_refresh_keeps_what_the_reader_did(self):
        daemon = self.serve_fast()
        daemon.send(framework("spark", "eng"), *(agent(f"a{n}") for n in range(300)))
        daemon.send(answer(daemon.offers("spark")[0], {"task": "t", "resources": "cpus:8;mem:8192"}))
        self.open_console(daemon.url)
        self.assertLess(self.find("#policy").location["y"], 2000)
        self.assertNotRegex(self.find("body").text, r":\d\d\.\d")
        self.assertIn("entitlement", self.find("#roles .legend").text)
        self.find("#offers th button").click()
        self.find("#offers .more").click()
        self.browser.execute_script("getSelection().selectAllChildren(document.querySelector('#policy td')); scrollTo(0, 3000)")
        daemon.send(answer(daemon.offers("spark")[0], refuse_seconds=3600))
        wait_until(lambda: "of 298" in self.texts("#offers h2")[0])
        offers = [row[0] for row in self.rows("#offers tbody")]
        self.assertEqual(offers, sorted(offers, reverse=True))
        self.assertEqual(self.browser.execute_script("return [scrollY, String(getSelection())]"), [3000, "offers.interval_s=0.02"])

    def test_behind_a_tls_proxy_until_the_session_expires(self):
        daemon = self.serve_day("--session-length", "20s")
        subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test".split(),
                       cwd=self.folder, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        self.write("nginx.conf", PROXY % (address[1], daemon.url))
        self.start(args=["nginx", "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"])
        wait_until(lambda: self.enterContext(socket.socket()).connect_ex(address) == 0)
        self.browser.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
        self.browser.execute_cdp_cmd("Network.clearBrowserCookies", {})
        self.open_console(f"https://127.0.0.1:{address[1]}/ledger/")
        self.assertEqual([(each["secure"], each["httpOnly"]) for each in self.browser.get_cookies()], [(True, True)])
        self.follow("#usage")
        self.assertEqual(self.find("h1").text, "Usage")
        self.follow("#rows a")
        self.assertEqual(self.find("h1").text, "Why jobs waited")
        self.follow("#console")
        self.assertEqual(self.browser.current_url, self.home + "?tz=UTC")
        self.assertIn("expired, after 20s", wait_until(self.alert))
