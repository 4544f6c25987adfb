"""Runs clang-tidy on our sources, and skips those that passed before with the same content.

usage: lint.py BUILD_FOLDER
"""
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fairledger-lint"
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-error", "--extra-arg=-Wno-unknown-warning-option",
        f"--extra-arg=-include{ROOT}/tools/clang_prelude.h"]
# Nearly all of a run goes into the libraries' headers, so files are checked several at a time.
BATCH_SIZE = 16


def with_includes(path, seen):
    """The file and every file of ours that it includes; for generated headers, the schemas."""
    if path not in seen:
        seen.add(path)
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            if name.endswith(".capnp.h"):
                seen.update(ROOT.glob("schemas/*.capnp"))
            else:
                with_includes(ROOT / name, seen)
    return seen


def stamp_of(entry, version):
    digest = hashlib.sha256(f"{version}{TIDY}{entry['command']}".replace(str(ROOT), "").encode())
    for path in sorted(with_includes(Path(entry["file"]), {ROOT / ".clang-tidy"})):
        digest.update(path.read_bytes())
    return CACHE / digest.hexdigest()


def flags_of(entry):
    """The compiler's arguments, without the compiler itself, the names of source and object, and what only GCC takes."""
    return tuple(flag for flag in shlex.split(entry["command"].split(" -o ")[0])[1:] if not flag.startswith("--param"))


def tidy(path, flags):
    return subprocess.run([*TIDY, f"--config-file={ROOT}/.clang-tidy", path, "--", *flags], capture_output=True, text=True)


def suspects_among(paths, flags):
    """Checks the files as one, and returns those that an error points to; all of them if it lies in a header."""
    lines, owners, included = [], [], set()
    for path in paths:
        own = Path(path).read_text().splitlines()
        lines += ["" if line in included else line for line in own]
        owners += [path] * len(own)
        included.update(line for line in own if line.startswith("#include"))
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as batch:
        print(*lines, sep="\n", file=batch, flush=True)
        done = tidy(batch.name, flags)
    places = re.findall(rf"^{re.escape(batch.name)}:(\d+):\d+: error", done.stdout, re.MULTILINE)
    return ({owners[int(line) - 1] for line in places} or set(paths)) if done.returncode else set()


def is_clean(path, flags):
    done = tidy(path, flags)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def lint(paths, flags):
    """Returns the files that are clean. A suspect is checked again by itself, since private names may clash in a batch."""
    if len(paths) < 2:
        return [path for path in paths if is_clean(path, flags)]
    suspects = suspects_among(paths, flags)
    if not suspects:
        return paths
    others = [path for path in paths if path not in suspects]
    return [path for path in sorted(suspects) if is_clean(path, flags)] + lint(others, flags)


def sources_of(entry):
    """The build joins the files of a folder in a unit that includes them."""
    path = Path(entry["file"])
    return re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE) if path.parent.name == "Unity" else [str(path)]


def batches_of(entries):
    by_flags = defaultdict(list)
    for entry in entries:
        by_flags[flags_of(entry)].append(entry["file"])
    return [(paths[first:first + BATCH_SIZE], flags)
            for flags, paths in by_flags.items() for first in range(0, len(paths), BATCH_SIZE)]


def main(build):
    build = Path(build).resolve()
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = {path: entry | {"file": path} for entry in entries for path in sources_of(entry)
            if build not in Path(path).parents}
    stamps = {path: stamp_of(entry, version) for path, entry in ours.items()}
    batches = batches_of(ours[path] for path in sorted(ours) if not stamps[path].exists())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for clean in pool.map(lambda batch: lint(*batch), batches):
            for path in clean:
                stamps[path].touch()
    passed = sum(stamp.exists() for stamp in stamps.values())
    print(f"clang-tidy: {passed} of {len(ours)} files are clean")
    return 0 if passed == len(ours) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
