"""A reader who sees one group."""
import itertools
import json
import re

import yaml
from billing_support import BillingTest, csv_of, job
from support import SOURCE, TOKENS

SECRET = "secret-of-the-group-0123456789"
READER = f'\n[[tokens]]\nname = "leader"\nsecret = "{SECRET}"\naccess = "reader"\nroles = [%s]\n'


class Narrowed(BillingTest):
    def serve_for(self, *roles):
        self.write("tokens.toml", TOKENS + READER % ", ".join(map(json.dumps, roles)))
        return self.serve("--rates", "rates.toml")

    def replies(self, daemon, values):
        """Of every route, with each one and each two of the values that it takes, in every format."""
        session = {"Cookie": daemon.call("POST", "/sign-in", f"token={SECRET}", None).headers["Set-Cookie"].split(";")[0]}
        for path, methods in yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text())["paths"].items():
            for method, operation in methods.items():
                taken = {each.get("name") or each["$ref"].split("/")[-1] for each in operation.get("parameters", [])}
                own = [f"{name}={value}" for name, value in values if name in taken]
                fixed = ["month=2026-03"] if "month" in taken else []
                for chosen in [(), *zip(own), *(pair for pair in itertools.combinations(own, 2) if pair[1].startswith("at="))]:
                    for form in ("format=table", "format=csv", "format=json", "format=html") if "format" in taken else ("",):
                        target = f"{path}?{'&'.join([*fixed, *chosen, form])}"
                        is_by_session = method == "get" and form in ("format=html", "")
                        yield target, daemon.call(method.upper(), target, None, *((None, session) if is_by_session else (SECRET,)))

    def assert_sees_only_its_own(self, daemon, own, others, values):
        answered = set()
        for target, reply in self.replies(daemon, values):
            self.assertLess(reply.status, 500, target + reply.text)
            seen = re.sub(r"<script>.*?</script>|data-csv=\S*", "", reply.text, flags=re.DOTALL) + str(reply.headers)
            self.assertEqual(re.findall(rf"(?<![\w+-])(?:{others})(?![\w+-])", seen), [], target)
            if reply.status == 200 and own in seen:
                answered.add(target.partition("?")[0])
        self.assertEqual(answered - {"/", "/v1/status"}, {f"/v1/{name}" for name in ("usage", "efficiency", "jobs", "statement", "budget", "report", "audit", "explain")})
        for target in ("/v1/log", "/v1/policy", "/metrics", "/v1/audit?by=user", "/v1/explain?cycle=1", "/v1/usage?role=nobody"):
            self.assert_refused(daemon.get(target, SECRET), 403, "only its own roles")
        self.assertIn("forbidden", daemon.rpc("policy", who=SECRET).stderr)

    def give_money(self, roles):
        for role in roles:
            self.output("grant", "--role", role, "--amount", 100, "--unit", "EUR", "--from", "2026-01-01", "--to", "2027-01-01", "--reason", f"for {role}")
            self.output("credit", "--role", role, "--amount", 1, "--reason", f"for {role}")

    def test_on_a_slurm_site(self):
        self.output("import", SOURCE / "examples/slurm-day", "--tz", "UTC")
        self.output("import", "--set", "roles.science/physics.weight=7", "--since", "2026-03-02 09:00", "--tz", "UTC")
        self.write("rates.toml", '[rates]\ncpus = 1\n[[rate]]\nrole = "vision"\nuser = "u1"\nprices = { cpus = 2 }\n')
        self.give_money(["biology", "physics", "science"])
        rows = self.json("usage", "--by", "role,user,job")["rows"]
        ours, theirs = ([row for row in rows if (row["role"] == "science/biology") == is_ours] for is_ours in (True, False))
        others = {row["user"] for row in theirs} - {row["user"] for row in ours} | {row["role"].split("/")[1] for row in theirs} | {"engineering"}
        longest = self.json("explain", "--role", "biology")["longest"]
        daemon = self.serve_for("biology")
        self.assert_sees_only_its_own(daemon, "science/biology", "|".join(others), [
            ("role", "biology"), ("role", "physics"), ("role", "science"), ("role", "fisics"), ("user", ours[0]["user"]), ("user", theirs[0]["user"]),
            ("job", longest[0]["job"]), ("job", longest[5]["job"]), ("job", theirs[0]["job"]), ("by", "user,job"), ("by", "user"), ("depth", 1),
            ("partition", "nowhere"), ("series", 1), ("jobs", 1), ("top", 100), ("set", "slurm.account.fisics.GrpTRES=cpu=1"), ("at", "2026-03-02T09:00Z")])
        self.assertEqual(daemon.get("/v1/usage", SECRET).json["total"], self.json("usage", "--role", "biology", "--rates", "rates.toml")["total"])
        narrowed, whole = daemon.get("/v1/audit", SECRET).json, self.json("audit")
        self.assertEqual({row["role"]: row["used"]["cpus"] for row in narrowed["rows"]},
                         {"others": sum(row["used"]["cpus"] for row in theirs), "science/biology": sum(row["used"]["cpus"] for row in ours)})
        self.assertCountEqual([each["shortfall"] for each in narrowed["findings"]], [each["shortfall"] for each in whole["findings"] if each["role"] == "science/biology"])

    def test_on_decided_history(self):
        jobs = [job(f"{user}job{count}", user, role, f"2026-03-02T0{count}:00", 3, cpus=4)
                for user, role in (("zelda", "rivals"), ("ana", "ours/ui"), ("yusuf", "oursnot")) for count in range(3)]
        self.output("run", "-", "--agent-count", 1, "--agent-resources", "cpus:4", "--set", "roles.rivals.weight=3", "--ledger", "run", input=csv_of(jobs))
        self.output("run", "-", "--script", input=self.output("log", "--ledger", "run"))
        self.give_money(["ours", "rivals"])
        self.close("2026-03")
        daemon = self.serve_for("ours")
        daemon.send({"type": "framework_added", "framework": "zelda2", "roles": ["rivals"]})
        self.assert_sees_only_its_own(daemon, "ours/ui", r"rivals|oursnot|zelda\w*|yusuf\w*", [
            ("role", "ours"), ("role", "rivals"), ("user", "zelda"), ("job", "anajob1"), ("job", "zeldajob1"), ("by", "framework"), ("by", "role"), ("cycle", 2),
            ("series", 1), ("jobs", 1), ("at", "2026-03-02T01:30Z")])

    def test_notes_count_the_readers_own_jobs_also_once_the_month_is_closed(self):
        self.import_jobs([job(1, "ana", "prod", "2026-03-02", 1), job(2, "cat", "web", "2026-03-02", None), job(3, "dan", "web", "2026-03-02", 1, cpus=""),
                          *(job(10 + number, "bob", "nlp", "2026-03-02", None) for number in range(3))], "--to", "2026-04-01")

        def counted(*words):
            result = self.json(*words, "--rates", "rates.toml")
            self.assertEqual([each["text"] for each in result["note_details"]], result["notes"])
            return {each["code"]: (each["count"], each["jobs"], [tenant["role"] for tenant in each["tenants"]]) for each in result["note_details"] if each["tenants"]}

        for _ in ("open", "closed"):
            for words in (["statement", "--month", "2026-03"], ["usage"]):
                self.assertEqual(counted(*words)["still_running"], (4, ["10", "11", "12", "2"], ["nlp", "web"]))
                for flag in ("--role", "--within"):
                    self.assertEqual(counted(*words, flag, "prod"), {})
                    self.assertEqual(counted(*words, flag, "web"), {"still_running": (1, ["2"], ["web"]), "missing_amounts": (1, ["3"], ["web"])})
            self.run_program("close", "--month", "2026-03", "--rates", "rates.toml")
        self.assertTrue(self.statement("2026-03")["closed"])

    def test_a_reader_finds_its_own_job_whose_id_another_group_has_reused(self):
        self.import_jobs([job(5, "ana", "bio", "2026-03-02", 1), job(5, "bob", "phys", "2026-03-09", 1)])
        explained = self.json("explain", "--job", 5, "--within", "bio")
        self.assertIn('role "bio"', explained["summary"])
        self.assertNotIn("shared_id", [each["code"] for each in explained["note_details"]])

    def test_an_empty_list_of_roles_is_refused(self):
        self.write("tokens.toml", READER % "")
        self.assertIn("leave roles out", self.refusal("serve", "--tokens", "tokens.toml", "--listen", "127.0.0.1:0"))
