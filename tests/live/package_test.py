"""Outside the checkout: the .deb, and the libraries through find_package and FetchContent."""
import os
import shutil
import subprocess

from support import BUILD, SOURCE, ProgramTest

USER = SOURCE / "examples/embed.cc"


class Package(ProgramTest):
    def shell(self, line):
        done = subprocess.run(["bash", "-euc", line], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def configure(self, lines, flags=""):
        self.write("main.cc", USER.read_text())
        self.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\n{lines}\n"
                                     "add_executable(user main.cc)\ntarget_link_libraries(user fairledger::ledger)\n")
        self.shell(f"cmake -S . -B out -G Ninja {flags}")

    def assert_embeds(self):
        self.shell(f"cmake --build out --parallel {len(os.sched_getaffinity(0))}")
        self.assertIn("cpus:", self.shell("out/user ledger 2"))
        self.output("verify")

    def test_the_deb(self):
        self.shell(f"cpack --config '{BUILD}/CPackConfig.cmake' -B deb; dpkg-deb -x deb/*.deb root")
        self.assertIn("librocksdb", self.shell("dpkg-deb -f deb/*.deb Depends"))
        path = "PATH=$PWD/root/usr/bin:$PATH; "
        self.assertIn("gains", self.shell(path + "fairledger run root/usr/share/doc/fairledger/examples/week.jsonl --ledger week;"
                                          "fairledger verify --ledger week; fairledger replay --ledger week --set offers.chunk=cpus:4"))
        self.assertIn(".TP\n" + r".B \-\-follow\-mesos URL", self.shell("zcat root/usr/share/man/man1/fairledger.1.gz"))
        self.assertIn("ExecStart=fairledger serve", self.shell("cat root/usr/lib/systemd/system/fairledger.service"))
        complete = path + 'source root/usr/share/bash-completion/completions/fairledger; COMP_WORDS=(fairledger %s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));' \
                          '_fairledger fairledger "${COMP_WORDS[@]: -1}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        for typed, offered in (("s", "serve status sweep statement"), ("usage --ev", "--every"), ("usage --every q", "quarter")):
            self.assertEqual(self.shell(complete % typed), offered + "\n")
        self.configure("find_package(fairledger 0.1 REQUIRED)", "-DCMAKE_PREFIX_PATH=$PWD/root/usr")
        self.assert_embeds()

    def test_fetch_content(self):
        shutil.copytree(SOURCE, self.folder / "origin", ignore=shutil.ignore_patterns("build", "build-*", ".*"))
        self.shell("cd origin; git init -qb main; git add .; git -c user.name=test -c user.email= commit -qm copy")
        self.configure(f"include(FetchContent)\nFetchContent_Declare(fairledger GIT_REPOSITORY {self.folder.as_uri()}/origin GIT_TAG main)\n"
                           "FetchContent_MakeAvailable(fairledger)", "-DFAIRLEDGER_UNITY=OFF")
        # The package's test has linked these libraries already, so they are built a second time only on request.
        # That build goes file by file, since a joined unit hides a missing include.
        if "FULL_PACKAGE_TEST" in os.environ:
            self.assert_embeds()
        else:
            self.shell("ninja -C out CMakeFiles/user.dir/main.cc.o")
