"""The program on a terminal, under Ctrl-C, and into a closed pipe."""
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios

from support import PROGRAM, SOURCE, ProgramTest, wait_until

QUERIES = [["audit"], ["replay", "--set", "offers.chunk=cpus:4"], ["usage", "--by", "role,user"], ["offers", "--cycle", "9"], ["status"], ["info"],
           ["sweep", "--vary", "offers.chunk=25%,task"], ["explain", "--cycle", "3"], ["explain", "--job", "render-7"],
           ["replay", "--shadow", "--set", "offers.chunk=25%"], ["verify"]]


class Terminal(ProgramTest):
    def setUp(self):
        super().setUp()
        self.output("run", SOURCE / "examples/week.jsonl")

    def on_terminal(self, command, width, **variables):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        self.start(args=[PROGRAM, *command, "--ledger", "ledger"], cwd=self.folder, stdout=theirs, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, self.assertRaises(OSError):  # which is how a terminal ends
            while True:
                shown += screen.read(4096)
        return shown.decode().replace("\r\n", "\n")

    def test_tables_fit_and_lose_no_figure(self):
        for command in QUERIES:
            for width in (80, 66):
                shown = self.on_terminal(command, width, NO_COLOR="1")
                self.assertEqual([line for line in shown.splitlines() if len(line) > width and "Next: " not in line], [])
                self.assertCountEqual(re.findall(r"\d", shown), re.findall(r"\d", self.output(*command)))

    def test_colour_is_only_for_a_terminal_that_wants_it(self):
        coloured = self.on_terminal(["audit"], 200)
        self.assertIn("\x1b[", coloured)
        self.assertEqual(re.sub("\x1b.*?m", "", coloured), self.output("audit"))
        self.assertEqual(self.on_terminal(["audit"], 200, NO_COLOR="1"), self.output("audit"))

    def test_a_closed_pipe_ends_every_command_quietly(self):
        for command in [*QUERIES, ["log"], ["backup", "copy"], ["--help"]]:
            reader, writer = os.pipe()
            os.close(reader)
            done = subprocess.run([PROGRAM, *command, "--ledger", "ledger"], cwd=self.folder, stdout=writer, stderr=subprocess.PIPE)
            os.close(writer)
            self.assertEqual((done.returncode, done.stderr), (-signal.SIGPIPE, b""), command)
        self.output("verify", "--ledger", "copy")

    def test_ctrl_c_leaves_nothing_half_written(self):
        self.write("jobs.csv", "job,user,submit,start,end,cpus\n" + "".join(f"{n},u{n % 500},{n},{n + 900},{n + 2000},1\n" for n in range(300_000)))
        self.output("import", "jobs.csv", "--ledger", "big", "--agent-count", 1, "--agent-resources", "cpus:1000")
        before = set(self.folder.iterdir())
        for command in (["run", "jobs.csv", "--agent-count", "1", "--agent-resources", "cpus:1000", "--ledger", "new"],
                        ["import", *["jobs.csv"] * 50, "--ledger", "new"], ["replay", "--save", "new", "--ledger", "big"],
                        ["audit", "--by", "user", "-o", "new", "--ledger", "big"], ["sweep", "--vary", "offers.chunk=25%", "-o", "new", "--ledger", "big"]):
            process = self.start(args=[PROGRAM, *command], cwd=self.folder, stderr=subprocess.DEVNULL)
            wait_until(lambda: set(self.folder.iterdir()) != before)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(60), -signal.SIGINT, command)
            self.assertEqual(set(self.folder.iterdir()), before, command)
