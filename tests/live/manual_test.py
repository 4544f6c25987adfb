"""Runs the commands that the README and the guides show. REWRITE=1 brings the output that they show up to date."""
import os
import re
import shutil
import subprocess

from support import BUILD, SOURCE, ProgramTest

GUIDES = ["README.md", *(f"docs/{name}.md" for name in ("audit", "replay", "slurm-guide", "kueue-guide", "waits", "efficiency", "usage", "billing", "pages", "operations"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Manual(ProgramTest):
    def shell(self, lines):
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", lines], cwd=self.folder, capture_output=True, text=True,
                              env=os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"})
        self.assertEqual(done.returncode, 0, lines + done.stderr)
        self.blocks_run += 1
        return done.stdout

    def rerun(self, block):
        kind, text = block.groups()
        first_line = text.partition("\n")[0]
        if first_line.startswith("$ fairledger"):
            return f"```\n{first_line}\n{self.shell(first_line[2:])}```"
        if kind == "toml" and first_line.endswith(".toml"):
            self.write(first_line.removeprefix("# "), text)
        if kind == "sh" and not first_line.startswith("./dev"):
            self.shell(text)
        return block[0]

    def test_the_guides_show_what_really_happens(self):
        self.blocks_run = 0
        self.output("run", SOURCE / "examples/week.jsonl", "--ledger", "week")
        (self.folder / "examples").symlink_to(SOURCE / "examples")
        self.output("import", "examples/slurm-day", "--tz", "UTC", "--ledger", "build/day")
        for name in ("build/week", "cluster"):
            shutil.copytree(self.folder / "week", self.folder / name)
        for guide in (SOURCE / name for name in GUIDES):
            current = BLOCK.sub(self.rerun, guide.read_text())
            if "REWRITE" in os.environ:
                guide.write_text(current)
            self.assertEqual(guide.read_text(), current)
        self.assertGreater(self.blocks_run, 10)

    def test_every_command_has_help_with_an_example(self):
        listed = re.findall(r"^  ([a-z]+)  ", self.output("--help"), re.MULTILINE)
        self.assertGreater(len(listed), 10)
        for command in listed:
            self.assertIn(f"Example:\n  fairledger {command} ", self.output(command, "--help"))
            self.assertIn(f"`{command}", (SOURCE / "docs/results.md").read_text())
