"""The folders of the source depend on each other one way, in the order of docs/architecture.md."""
import graphlib
import re
import unittest
from collections import defaultdict
from pathlib import PurePath

from support import SOURCE

ORDER = {"": "allocator schemas ledger replay daemon",
         "allocator": "site books offers queue",
         "ledger": "text os records storage proof history usage import",
         "replay": "demand shares waits audit report simulation whatif verify",
         "daemon": "render service follow http rpc cli"}


def includes():
    return [(path.relative_to(SOURCE), PurePath(header))
            for top in ORDER[""].split() for path in (SOURCE / top).rglob("*") if path.suffix in (".cc", ".h")
            for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)]


def circle_in(pairs):
    """Folders that include each other, directly or through others. A top folder holds the public headers, which all use."""
    uses = defaultdict(set)
    for source, header in pairs:
        one, other = source.parent.parts, header.parent.parts
        if one != other and len(one) > 1 and len(other) > 1:
            uses[one].add(other)
            # Two folders side by side also count with all that lies below them.
            for depth in range(2, min(len(one), len(other)) + 1):
                if one[:depth - 1] == other[:depth - 1] and one[:depth] != other[:depth]:
                    uses[(*one[:depth], "*")].add((*other[:depth], "*"))
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return ["/".join(folder) for folder in error.args[1]]
    return []


class Layout(unittest.TestCase):
    def test_no_subfolders_include_each_other(self):
        self.assertEqual(circle_in(includes()), [])

    def test_one_include_the_wrong_way_is_found(self):
        for source, header in (("allocator/books/x.cc", "allocator/queue/slurm/x.h"), ("ledger/import/slurm/x.cc", "ledger/import/x.h")):
            self.assertNotEqual(circle_in([*includes(), (PurePath(source), PurePath(header))]), [])

    def test_each_folder_uses_only_those_before_it(self):
        for source, header in includes():
            depth = 1 if source.parts[0] == header.parts[0] else 0
            if depth < min(len(source.parent.parts), len(header.parent.parts)):
                order = ORDER[source.parts[0] if depth else ""].split()
                self.assertLessEqual(order.index(header.parts[depth]), order.index(source.parts[depth]), f"{source} includes {header}")
