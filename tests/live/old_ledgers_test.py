"""Every ledger in tests/ledgers opens, verifies, gives its pinned results, and takes further writes."""
import json
import tarfile

from support import SOURCE, ProgramTest, agent


class OldLedgers(ProgramTest):
    def assert_has(self, result, pinned, place):
        """A later version may add keys."""
        if isinstance(pinned, dict):
            for key, value in pinned.items():
                self.assert_has(result[key], value, f"{place} {key}")
        elif isinstance(pinned, list):
            for item, value in zip(result, pinned, strict=True):
                self.assert_has(item, value, place)
        else:
            self.assertEqual(result, pinned, place)

    def test_each_is_whole(self):
        kinds = set()
        for archive in (SOURCE / "tests/ledgers").glob("*.tar.gz"):
            name = archive.name.removesuffix(".tar.gz")
            with tarfile.open(archive) as packed:
                packed.extractall(self.folder)
            pinned = json.loads(archive.with_name(name + ".json").read_text())
            for command, result in pinned.items():
                self.assert_has(self.json(*command.split(), "--ledger", name), result, f"{name}: {command}:")
            kinds.add(kind := pinned["verify"]["history"])
            if kind == "decided":
                self.serve(ledger=name).send(agent("later"))
            elif kind == "observed":
                self.output("import", "-", "--ledger", name, input="job,start,end,cpus\nlater,0,1,1\n")
            self.output("verify", "--ledger", name)
        self.assertEqual(kinds, {"decided", "simulated", "observed"})
