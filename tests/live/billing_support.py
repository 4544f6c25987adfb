"""Small histories and prices for the tests of billing."""
import csv
import io
import json
from datetime import datetime, timezone
from decimal import Decimal

from support import ProgramTest

HOUR, DAY = 3600, 86400
FLAT = 'currency = "EUR"\n[rates]\ncpus = 1\n'


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp())


def job(name, user, role, start, hours, cpus=1, gpus=0, partition="", wait_s=0):
    start = at(start) if isinstance(start, str) else start
    return [name, user, role, start - wait_s, start, "" if hours is None else start + round(hours * HOUR), cpus, gpus, partition]


def csv_of(jobs):
    text = io.StringIO()
    csv.writer(text).writerows([["job", "user", "role", "submit", "start", "end", "cpus", "gpus", "partition"], *jobs])
    return text.getvalue()


class BillingTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("rates.toml", FLAT)

    def import_jobs(self, jobs, *flags):
        """Returns the import's id."""
        return self.json("import", "-", "--tz", "UTC", *flags, input=csv_of(jobs))["import"]["id"]

    def exact(self, *words):
        return json.loads(self.output(*words, "--format", "json"), parse_float=Decimal)

    def statement(self, month, *flags):
        return self.exact("statement", "--month", month, "--rates", "rates.toml", *flags)

    def close(self, month, *flags):
        return self.output("close", "--month", month, "--rates", "rates.toml", "--force", *flags)

    def refusal(self, *words):
        done = self.run_program(*words)
        self.assertEqual(done.returncode, 2, done.stdout + done.stderr)
        return done.stderr
