"""With any one file of a ledger damaged, a command gives its old answer or says that the ledger is damaged."""
import random
import shutil
import signal

from support import SOURCE, ProgramTest, agent, answer, event, framework

COMMANDS = [["verify"], ["info"], ["log"], ["offers"], ["usage"], ["audit"], ["replay"], ["status"], ["backup", "copy"]]


def damages(whole, dice):
    """What a file may become. None is a deletion."""
    yield None
    if whole:
        yield from {whole[:size] for size in (0, len(whole) // 2, len(whole) - 1)}
        for place in {0, len(whole) - 1, *(dice.randrange(len(whole)) for _ in range(4))}:
            yield whole[:place] + bytes([whole[place] ^ 1 << dice.randrange(8)]) + whole[place + 1:]


class Damage(ProgramTest):
    def answer_of(self, command):
        shutil.rmtree(self.folder / "copy", ignore_errors=True)
        return self.run_program(*command)

    def try_every_damage(self):
        dice = random.Random(1)
        old = [self.output(*command) for command in COMMANDS]
        noticed = 0
        for file in sorted(path for path in (self.folder / "ledger").rglob("*") if path.is_file()):
            whole = file.read_bytes()
            for damaged in damages(whole, dice):
                file.unlink() if damaged is None else file.write_bytes(damaged)
                for command, old_answer in zip(COMMANDS, old):
                    done = self.answer_of(command)
                    if (done.returncode, done.stdout) != (0, old_answer):
                        noticed += 1
                        self.assertIn(done.returncode, (1, 2), (file.name, command, done))
                        self.assertIn("damaged", done.stderr, (file.name, command))
                file.write_bytes(whole)
        self.assertGreater(noticed, 100)

    def test_of_a_run(self):
        self.output("run", SOURCE / "examples/week.jsonl")
        self.try_every_damage()

    def test_of_imports(self):
        for number in range(3):
            self.output("import", "-", input=f"job,user,submit,start,end,cpus\n{number},ada,0,{number},100,2\n")
        self.try_every_damage()

    def test_of_a_daemon_that_was_killed(self):
        for number in range(2):
            daemon = self.serve_fast()
            daemon.send(agent(f"a{number}"), framework(f"f{number}", "eng"), key=f"k{number}")
            offer = daemon.offers(f"f{number}")[0]
            daemon.send(answer(offer, {"task": "t", "resources": "cpus:1"}))
            daemon.send(event("task_ended", task="t"), event("framework_removed", framework=f"f{number}"))
            daemon.stop(signal.SIGKILL)
        self.try_every_damage()

    def test_a_lost_marker_is_rebuilt_as_the_message_says(self):
        ledger = self.json("run", SOURCE / "examples/week.jsonl")["ledger"]
        (self.folder / "ledger/fairledger.head").unlink()
        self.assertIn("backup NEW --rebuild", self.run_program("usage").stderr)
        self.assertIn("checkpoint", self.run_program("backup", "new", "--rebuild").stderr)
        self.assertEqual(self.json("verify", "--ledger", "new")["ledger"], ledger)
