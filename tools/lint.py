"""Runs clang-tidy on our sources, and skips those that passed before with the same content.

usage: lint.py BUILD_FOLDER
"""
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fairledger-lint"
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-Wno-error", "--extra-arg=-Wno-unknown-warning-option",
        f"--extra-arg=-include{ROOT}/tools/clang_prelude.h"]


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


def lint(entry, build, version):
    stamp = stamp_of(entry, version)
    if stamp.exists():
        return True
    done = subprocess.run([*TIDY, "-p", build, entry["file"]], capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(build):
    build = Path(build).resolve()
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = {entry["file"]: entry for entry in entries if build not in Path(entry["file"]).parents}.values()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: lint(entry, build, version), ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
