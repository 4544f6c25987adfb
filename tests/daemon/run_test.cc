// The main job, through the program: run, verify, replay.
#include <fmt/format.h>

#include "tests/support/program.h"

namespace fairledger::test {
namespace {

class MainJob : public ProgramTest {
 protected:
  void write_twelve_teams() {
    std::string lines = "0 agent_added agent=n1 resources=cpus:48\n";
    for (int team = 10; team < 22; ++team) {
      lines += fmt::format(
          "0 framework_added framework=f{0} roles=[\"t{0}\"]\n"
          "0 job_submitted job=j{0} framework=f{0} role=t{0} resources=cpus:1 tasks=48 duration_s=600\n",
          team);
    }
    write("teams.jsonl", events(lines));
  }
};

TEST_F(MainJob, TwelveTeamsAreServedInTurnByWholeOffersAndAtOnceBySmallOnes) {
  write_twelve_teams();
  output("run teams.jsonl");
  for (const char* chunk : {"cpus:1", "5%", "task"}) {
    const Json replay = json(fmt::format("replay --set offers.chunk={}", chunk));
    EXPECT_EQ(replay["baseline"], replay["recorded"]);
    EXPECT_EQ(replay["baseline"]["wait_mean_s"], 3300);
    EXPECT_EQ(replay["baseline"]["wait_p95_s"], 6600);
    EXPECT_EQ(replay["baseline"]["utilization"]["cpus"], 1);
    EXPECT_EQ(replay["candidate"]["wait_max_s"], 0) << chunk;
    EXPECT_EQ(replay["candidate"]["used"]["cpus"], 12 * 48 * 600) << chunk;
    EXPECT_EQ(row_of(replay["roles"], "role", "t21")["baseline"]["wait_mean_s"], 6600);
  }
  EXPECT_THAT(output("replay --set offers.chunk=task"), HasSubstr("gains 1h 50m"));
}

TEST_F(MainJob, TasksLargerThanTheChunkStart) {
  write("big.jsonl", events(R"(0 agent_added agent=n1 resources=cpus:8
      0 framework_added framework=f roles=["a"]
      0 framework_added framework=g roles=["b"]
      0 job_submitted job=j1 framework=f role=a resources=cpus:8 duration_s=10
      0 job_submitted job=j2 framework=g role=b resources=cpus:8 duration_s=10)"));
  for (const char* chunk : {"cpus:4", "50%"}) {
    EXPECT_EQ(json(fmt::format("run big.jsonl --set offers.chunk={0} --ledger {0}", chunk))["outcome"]["finished"], 2);
  }
  const Json stuck = json("run big.jsonl --set offers.chunk=50% --set offers.grow_after_decline=false");
  EXPECT_EQ(stuck["outcome"]["started"], 0);
  EXPECT_THAT(notes_of(stuck), HasSubstr(R"(no offer ever fitted them: 2 ("j1", "j2"))"));
}

TEST_F(MainJob, AGangHoardsUnlessItIsSplitAndOneThatCanNeverStartIsNamed) {
  write("gang.jsonl", events(R"(0 agent_added agent=n1 resources=cpus:4
      0 framework_added framework=f roles=["a"]
      0 framework_added framework=g roles=["b"]
      0 job_submitted job=first framework=f role=a resources=cpus:1 duration_s=3600
      5 job_submitted job=huge framework=f role=a resources=cpus:1 tasks=5 gang=true duration_s=1
      3600 job_submitted job=second framework=f role=a resources=cpus:1 duration_s=7200
      7200 job_submitted job=gang framework=g role=b resources=cpus:1 tasks=4 gang=true duration_s=60)"));
  const Json run = json("run gang.jsonl");
  EXPECT_THAT(notes_of(run), HasSubstr("Hoarding for gangs kept 3 CPU-hours idle"));
  EXPECT_THAT(notes_of(run),
              HasSubstr(R"(can never start, since they fit neither the cluster nor their quota: 1 ("huge"))"));
  const Json b = row_of(json("replay --split-gangs")["roles"], "role", "b");
  EXPECT_EQ(b["baseline"]["wait_max_s"], 3600);
  EXPECT_EQ(b["candidate"]["wait_max_s"], 0);
}

TEST_F(MainJob, WithdrawalsLostAgentsAndDepartingFrameworksReplayAsRecorded) {
  write("rough.jsonl", events(R"(0 agent_added agent=n1 resources=cpus:2
      0 agent_added agent=n2 resources=cpus:2
      0 framework_added framework=f roles=["a"]
      0 framework_added framework=g roles=["b"] behavior=greedy
      0 job_submitted job=lost framework=f role=a resources=cpus:2 tasks=2 gang=true duration_s=100
      1 job_submitted job=withdrawn framework=g role=b resources=cpus:1 time_limit_s=500
      2 job_submitted job=cut framework=g role=b resources=cpus:1
      20 job_cancelled job=withdrawn
      30 agent_removed agent=n2
      50 framework_removed framework=g
      60 job_submitted job=last framework=f role=a resources=cpus:2 duration_s=5)"));
  output("run rough.jsonl");
  const Json replay = json("replay");
  EXPECT_EQ(replay["baseline"], replay["recorded"]);
  EXPECT_EQ(replay["baseline"]["started"], 3);
  EXPECT_EQ(replay["baseline"]["finished"], 1);
  EXPECT_EQ(replay["baseline"]["used"]["cpus"], 4 * 30 + 20 + 2 * 5);
}

TEST_F(MainJob, TheSameInputGivesTheSameRootAndItsLogGivesTheSameOffers) {
  const std::string policy = " --set offers.chunk=10% --set fairness.levels=role,user --set offers.timeout_s=600";
  const Json first = json("run $SOURCE/examples/week.jsonl" + policy);
  EXPECT_EQ(shell("zstd <$SOURCE/examples/week.jsonl >week.zst; gzip <$SOURCE/examples/week.jsonl >week.gz").status, 0);
  EXPECT_EQ(json("run week.zst --ledger second" + policy)["ledger"], first["ledger"]);
  EXPECT_EQ(json("run - <week.gz --ledger third" + policy)["ledger"], first["ledger"]);
  write("log.jsonl", output("log"));
  EXPECT_THAT(read("log.jsonl"), HasSubstr("offer_rescinded"));
  output("run log.jsonl --script --ledger scripted");
  EXPECT_EQ(json("offers --ledger scripted")["offers"], json("offers")["offers"]);
  EXPECT_EQ(json("verify --ledger scripted")["ok"], true);
}

TEST_F(MainJob, ALedgerIsMadeInTheFolderThatIsNamedHoweverThatIsSpelt) {
  shell("mkdir empty slash dot target; ln -s target link");
  for (const std::string folder : {"empty", "slash/", "dot/.", "link", "new/", "deep/er/../est"}) {
    output("run $SOURCE/examples/week.jsonl --ledger " + folder);
    EXPECT_TRUE(std::filesystem::exists(path(folder).lexically_normal() / "fairledger.head")) << folder;
  }
}

TEST_F(MainJob, EveryReportOnASimulatedLedgerSaysSo) {
  output("run $SOURCE/examples/week.jsonl");
  for (const char* command : {"info", "offers --cycle 1", "usage", "verify", "replay", "replay --shadow", "audit",
                              "explain --cycle 1", "sweep --vary offers.chunk=task"}) {
    for (const char* format : {"table", "csv", "json"}) {
      EXPECT_THAT(output(fmt::format("{} --format {}", command, format)), HasSubstr("simulated"))
          << command << " " << format;
    }
  }
}

TEST_F(MainJob, FlagsHoldOverRecordedPolicyChangesOnlyForTheKeysThatTheyName) {
  write("changes.jsonl", events(R"(0 agent_added agent=n1 resources=cpus:4
      5 policy_changed patch={"offers":{"chunk":"50%"},"roles":{"x.y":{"weight":2,"limit":"cpus:1"}}})"));
  write("policy.toml", "[offers]\nchunk = 'task'\n");
  output(R"(run changes.jsonl --policy policy.toml --set 'roles."x.y".weight=3')");
  EXPECT_EQ(json("info")["policy"],
            Json::parse(R"({"offers":{"chunk":"task"},"roles":{"x.y":{"weight":3,"limit":"cpus:1"}}})"));
}

TEST_F(MainJob, BadInputNamesItsPlaceAndCauseAndLeavesNoLedger) {
  const std::string good =
      events("5 agent_added agent=n1 resources=cpus:4\n5 framework_added framework=f roles=[\"a\"]\n5 cycle");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{\"t\": 6, \"type\"\n", "not one JSON object"},
      {events("4 cycle"), "time runs backwards"},
      {events("6 agent_removed agent=n2"), "unknown agent \"n2\""},
      {events(R"(6 policy_changed patch={"offers":{"size":1}})"), "unknown policy key offers.size"},
      {events("6 agent_added agent=n2 resources=cpus:-4"), "negative"},
      {events(R"(6 accept framework=f role=a agent=n1 tasks=[{"task":"t","resources":"cpus:5"}])"),
       "beyond its offer"}};
  for (const auto& [line, cause] : cases) {
    write("bad.jsonl", good + line);
    for (const char* mode : {"", " --script"}) {
      EXPECT_THAT(refusal(std::string("run bad.jsonl --ledger new/ledger") + mode),
                  ::testing::AllOf(HasSubstr("bad.jsonl:4:"), HasSubstr(cause)));
      EXPECT_FALSE(std::filesystem::exists(path("new")));
    }
  }
  write("nan.toml", "[roles.a]\nweight = nan\n");
  EXPECT_THAT(refusal("run $SOURCE/examples/week.jsonl --policy nan.toml"),
              HasSubstr("nan.toml: policy key roles.a.weight"));
  EXPECT_THAT(refusal("run missing.jsonl"), HasSubstr("missing.jsonl: cannot be read: No such file"));
  shell("gzip <$SOURCE/examples/week.jsonl | head -c 900 >cut.gz");
  EXPECT_THAT(refusal("run cut.gz"), HasSubstr("cut.gz: cannot be read"));
}

TEST_F(MainJob, ALedgerOrAnyOtherFolderInUseIsRefusedUntouched) {
  write_twelve_teams();
  output("run teams.jsonl");
  shell("mkdir other; echo mine >other/file");
  const std::string fingerprint = "find ledger other -type f | sort | xargs sha256sum";
  const std::string before = shell(fingerprint).out;
  EXPECT_THAT(refusal("run teams.jsonl"), HasSubstr("holds a ledger already"));
  EXPECT_THAT(refusal("run teams.jsonl --ledger other"), HasSubstr("is not empty"));
  EXPECT_THAT(refusal("info --ledger other"), HasSubstr("is no ledger"));
  output("verify");
  EXPECT_EQ(shell(fingerprint).out, before);
}

TEST_F(MainJob, TheEmbeddingExampleLosesNoCycleThatItPrintedWhenItIsKilled) {
  const Finished killed =
      shell(R"(RANDOM=7
      for round in $(seq 20); do
        )" BUILD_FOLDER
            R"(/examples/embed ledger 1000000 >round & sleep 0.$((RANDOM % 3))$((RANDOM % 10)); kill -9 $!; wait $!
        [ $? = 137 ] || echo "round $round ended by itself"
        grep -a 'mem:[0-9]*$' round | head -n -1 >>seen
      done 2>/dev/null
      fairledger offers --ledger ledger --format csv |
        awk -F, '{gsub(/"/, ""); print "cycle", $1, "offer", $3, $5, $8}' | sort >recorded
      sort seen | comm -23 - recorded)");
  EXPECT_EQ(killed.out, "");
  EXPECT_GT(std::ranges::count(read("seen"), '\n'), 20);
  EXPECT_EQ(json("verify")["ok"], true);
}

TEST_F(MainJob, EveryCommandHasHelpWithAnExample) {
  for (const std::string command : {"run", "import", "backup", "info", "log", "offers", "usage", "checkpoint", "verify",
                                    "replay", "sweep", "audit", "explain"}) {
    EXPECT_THAT(shell("fairledger " + command + " --help").out, HasSubstr("Example:\n  fairledger " + command));
  }
  EXPECT_EQ(shell("fairledger replay --ledger x --no-such-flag").status, 2);
}

}  // namespace
}  // namespace fairledger::test
