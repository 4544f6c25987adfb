// A small Slurm site, on which the cause of each wait is planted.
#include <fmt/format.h>

#include "tests/support/import_fixture.h"

namespace fairledger::test {
namespace {

using ::testing::AllOf;
using ::testing::StartsWith;

constexpr int hour = 3600;

// Times are minutes into the day.
struct PlantedJob {
  std::string id;
  std::string account;
  int submit = 0;
  int start = 0;
  int end = 0;
  std::string nodes = "c1";
  std::string tres = "cpu=8,node=1";
  std::string partition = "cpu";
  std::string qos = "normal";
  int limit = 600;
  std::optional<int> eligible;
  std::string state = "COMPLETED";
  std::string reason = "None";
};

class PlantedWaits : public ImportTest {
 protected:
  void SetUp() override {
    shell("mkdir site");
    write("site/slurm.conf",
          "ClusterName=lab\nPriorityType=priority/multifactor\nPriorityWeightAge=1000\nPriorityMaxAge=1-0\n"
          "NodeName=c[1-2] CPUs=8 RealMemory=1000\nNodeName=a1 CPUs=8 RealMemory=1000 Gres=gpu:a100:4\n"
          "NodeName=v1 CPUs=8 RealMemory=1000 Gres=gpu:v100:4\n"
          "PartitionName=cpu Nodes=c[1-2] Default=YES\nPartitionName=gpu Nodes=a1,v1\n");
    write("site/qos.psv", "Name|Priority|MaxJobsPU|MaxTRESPU\nnormal|0||\nsingle|0|1|\n");
  }

  static std::string time_of(int minutes) {
    return fmt::format("2026-03-02T{:02}:{:02}:00", minutes / 60, minutes % 60);
  }

  void import_jobs(const std::vector<PlantedJob>& jobs, const std::string& files = "site") {
    std::string rows =
        "JobID|User|Account|Partition|QOS|Submit|Eligible|Start|End|State|NodeList|AllocTRES|Timelimit|Reason\n";
    for (const PlantedJob& job : jobs) {
      rows += fmt::format("{}|u{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{:02}:{:02}:00|{}\n", job.id, job.account, job.account,
                          job.partition, job.qos, time_of(job.submit), time_of(job.eligible.value_or(job.submit)),
                          time_of(job.start), time_of(job.end), job.state, job.nodes, job.tres, job.limit / 60,
                          job.limit % 60, job.reason);
    }
    write("site/sacct.psv", rows);
    output("import --tz UTC " + files);
  }

  Json wait_of(const std::string& job) const { return json("explain --job " + job)["wait"]; }
  Json findings(const std::string& flags = "") const { return json("audit " + flags)["findings"]; }
};

TEST_F(PlantedWaits, EachPartOfAWaitHasItsReason) {
  write("site/events.psv",
        "NodeName|TimeStart|TimeEnd|State|Reason\nc2|" + time_of(0) + "|" + time_of(300) + "|DRAIN|fan\n");
  import_jobs({{"1", "bio", 0, 0, 120, "a1", "cpu=1,node=1", "gpu", "single"},
               {"2", "chem", 0, 0, 360},
               {"3", "chem", 0, 0, 180, "c2"},
               {"4", "bio", 0, 330, 400, "c2", "cpu=8,node=1", "cpu", "single", 600, 60}});
  EXPECT_EQ(wait_of("4"), Json({{"not_eligible", hour},
                                {"limit", hour},
                                {"resources", hour},
                                {"outage", 2 * hour},
                                {"unexplained", hour / 2}}));
  const Json at_limit = json("explain --job 4 --at " + time_of(90));
  EXPECT_EQ(at_limit["reason"], "limit");
  EXPECT_EQ(at_limit["detail"], "QOS single MaxJobsPerUser=1");
  EXPECT_EQ(at_limit["held_by"][0]["used"], Json({{"cpus", 8 * hour}}));
  EXPECT_EQ(json("explain --job 4 --at " + time_of(200))["detail"], "c2 down or drained");
  EXPECT_EQ(json("explain --job 4 --at " + time_of(340))["reason"], nullptr);
  EXPECT_EQ(json(fmt::format("explain --user ubio --from {} --to {}", time_of(90), time_of(150)))["wait"],
            Json({{"limit", hour / 2}, {"resources", hour / 2}}));
}

TEST_F(PlantedWaits, RoomIsKeptOnlyFromAJobThatWouldDelayTheOneAhead) {
  import_jobs({{"1", "chem", 0, 0, 240, "c1", "cpu=8,node=1", "cpu", "normal", 240},
               {"2", "astro", 1, 240, 300, "c[1-2]", "cpu=16,node=2"},
               {"3", "bio", 60, 300, 310, "c1", "cpu=4,node=1", "cpu", "normal", 120}});
  EXPECT_EQ(wait_of("3"), Json({{"unexplained", hour}, {"priority", 2 * hour}, {"resources", hour}}));
  EXPECT_EQ(json("explain --job 3 --at " + time_of(200))["detail"], R"(job "2" of account "astro")");
}

TEST_F(PlantedWaits, MaintenanceAccusesNobodyAlsoWhileTheClusterEmptiesForIt) {
  write("site/reservations.psv", "Name|NodeName|TimeStart|TimeEnd|Flags|TRES\nservice|c[1-2]|" + time_of(240) + "|" +
                                     time_of(480) + "|MAINT|cpu=16\n");
  import_jobs({{"1", "chem", 0, 0, 200, "c1", "cpu=8,node=1", "cpu", "normal", 200}, {"2", "bio", 60, 480, 500}});
  EXPECT_EQ(wait_of("2"), Json({{"outage", 7 * hour}}));
  EXPECT_EQ(findings(), Json::array());
}

TEST_F(PlantedWaits, OnlyThoseWhoHeldTheNodesThatAJobMayUseAreBlamed) {
  const std::string a100s = "cpu=2,gres/gpu=4,gres/gpu:a100=4,node=1";
  const std::vector<PlantedJob> jobs{{"1", "astro", 0, 0, 600, "c[1-2]", "cpu=16,node=2"},
                                     {"2", "old", 0, 0, 600, "v1", "cpu=8,gres/gpu=3,gres/gpu:v100=3,node=1", "gpu"},
                                     {"3", "ml", 0, 0, 600, "a1", a100s, "gpu"},
                                     {"4", "vision", 60, 600, 660, "a1", a100s, "gpu"}};
  for (const std::string files : {"site", "site/sacct.psv"}) {
    shell("rm -rf ledger");
    import_jobs(jobs, files);
    const Json found = findings();
    ASSERT_EQ(found.size(), 1U) << files;
    EXPECT_EQ(found[0]["causes"].size(), 1U);
    EXPECT_EQ(found[0]["causes"]["others_tasks"]["gpus"], 2 * 9 * hour);
    ASSERT_EQ(found[0]["held_by"].size(), 1U);
    EXPECT_EQ(found[0]["held_by"][0]["role"], "ml");
    EXPECT_THAT(
        json("explain --role vision")["summary"],
        HasSubstr(
            R"(For all of it all 4 a100s on the one node of "gpu" that could take the work (a1) were busy. On average account "ml" held 4)"));
  }
  EXPECT_THAT(notes_of(json("explain --job 4")), HasSubstr("lacks the site's partitions"));
  EXPECT_EQ(findings("--partition gpu").size(), 1U);
  EXPECT_EQ(findings("--user uvision")[0]["user"], "uvision");
  EXPECT_EQ(findings("--partition cpu").size() + findings("--role ml").size(), 0U);
  EXPECT_THAT(refusal("audit --role visoin"), AllOf(HasSubstr("unknown role"), HasSubstr("vision")));
}

TEST_F(PlantedWaits, ALimitIsNoStarvationAndIsNamedEvenWithoutTheSitesFiles) {
  std::vector<PlantedJob> jobs{{"9", "chem", 0, 0, 600, "c2"}};
  for (int job = 0; job < 4; ++job) {
    jobs.push_back({std::to_string(job + 1), "bio", 0, job * 60, job * 60 + 60, "c1", "cpu=1,node=1", "cpu", "single"});
    jobs.back().reason = job == 0 ? "None" : "QOSMaxJobsPerUserLimit";
  }
  for (const std::string files : {"site", "site/sacct.psv --agent-count 2 --agent-resources cpus:8"}) {
    shell("rm -rf ledger");
    import_jobs(jobs, files);
    EXPECT_EQ(wait_of("4"), Json({{"limit", 3 * hour}}));
    EXPECT_EQ(findings(), Json::array());
  }
  EXPECT_THAT(output("explain --job 4"),
              AllOf(HasSubstr("QOSMaxJobsPerUserLimit"), HasSubstr("lacks some of the site's limits")));
}

TEST_F(PlantedWaits, ALimitThatTheRecordContradictsIsDoubted) {
  import_jobs({{"1", "bio", 0, 0, 120, "c1", "cpu=1,node=1", "cpu", "single"},
               {"2", "bio", 0, 60, 120, "c1", "cpu=1,node=1", "cpu", "single"}});
  EXPECT_THAT(notes_of(json("explain --role bio")), HasSubstr("started although the recorded limits barred them: 1."));
}

TEST_F(PlantedWaits, ARequeuedJobWaitsOverAllItsRuns) {
  import_jobs({{"1", "chem", 0, 0, 60, "c[1-2]", "cpu=16,node=2"},
               {"2", "bio", 0, 60, 90, "c1", "cpu=8,node=1", "cpu", "normal", 600, 0, "REQUEUED"},
               {"2", "bio", 90, 92, 200, "c1", "cpu=8,node=1", "cpu", "normal", 600, 92}});
  EXPECT_EQ(wait_of("2"), Json({{"resources", hour}, {"not_eligible", 120}}));
}

TEST_F(PlantedWaits, ACpuOnlyJobIsNeverExplainedInGpus) {
  const std::string gpus = "cpu=1,gres/gpu=4,gres/gpu:a100=4,node=1";
  import_jobs({{"1", "ml", 0, 0, 600, "a1", gpus, "gpu"},
               {"2", "bio", 0, 600, 660, "a1", gpus, "gpu"},
               {"3", "chem", 0, 0, 120, "c[1-2]", "cpu=16,node=2"},
               {"4", "bio", 60, 120, 180, "c1", "cpu=1,node=1"}});
  const Json explained = json("explain --job 4");
  EXPECT_THAT(explained["summary"].dump() + explained["standing"].dump() + explained["held_by"].dump(),
              AllOf(HasSubstr("chem"), Not(HasSubstr("GPU")), Not(HasSubstr("gpus")), Not(HasSubstr("\"ml"))));
}

TEST_F(PlantedWaits, AJobThatTakesTheRoomOfOneAheadWentOutOfTurn) {
  const PlantedJob raised{"3", "chem", 200, 240, 300};
  import_jobs({{"1", "astro", 0, 0, 240}, {"9", "astro", 0, 0, 600, "c2"}, {"2", "bio", 10, 300, 320}, raised});
  const Json finding = row_of(findings(), "kind", "out_of_turn");
  EXPECT_EQ(finding["job"], "3");
  EXPECT_EQ(finding["delayed"]["job"], "2");
  EXPECT_THAT(finding["summary"], AllOf(HasSubstr("delayed that for 1h"), HasSubstr("raised by hand")));
  EXPECT_EQ(shell(finding["next"]).status, 0);
}

TEST_F(PlantedWaits, WhatTheRecordDoesNotExplainRanksLastAndIsKeptOnRequest) {
  import_jobs({{"1", "bio", 0, 600, 610},
               {"2", "chem", 700, 700, 800, "c[1-2]", "cpu=16,node=2"},
               {"3", "astro", 740, 800, 810}});
  EXPECT_EQ(findings("--top 1")[0]["role"], "astro");
  EXPECT_THAT(findings()[1]["summary"], HasSubstr("The cause is not in the record"));
  EXPECT_THAT(output("audit"), StartsWith("Who went short of what they were entitled to by an ideal fair share (not "
                                          "Slurm's own rule): account \"bio\" by\n80 CPU-hours"));
  EXPECT_THAT(json("replay")["fidelity"]["summary"], HasSubstr("--keep-unexplained"));
  const Json kept = json("replay --keep-unexplained --add-nodes 1:c1");
  EXPECT_EQ(kept["baseline"]["wait_mean_s"], kept["recorded"]["wait_mean_s"]);
  EXPECT_EQ(kept["candidate"]["wait_mean_s"], 10 * hour / 3);
  EXPECT_THAT(notes_of(kept), HasSubstr("by construction"));
}

TEST_F(PlantedWaits, AJobThatIsEligibleOnlyAfterItsEndNeverRuns) {
  write("log.jsonl", events(R"(0 job_observed job=a user=u role=r resources=cpus:1 eligible=500 end=100
      0 job_observed job=b user=u role=r resources=cpus:1 start=0 end=1000)"));
  output("import log.jsonl --agent-count 1 --agent-resources cpus:8");
  EXPECT_EQ(json("replay")["baseline"]["started"], 1);
  EXPECT_EQ(wait_of("a"), Json({{"not_eligible", 100}}));
}

TEST_F(PlantedWaits, OurOwnAllocatorsWaitsHaveReasonsToo) {
  write("jobs.jsonl", events(R"(0 policy_changed patch={"offers":{"chunk":"task"},"roles":{"a":{"limit":"cpus:4"}}}
      0 agent_added agent=n1 resources=cpus:8
      0 framework_added framework=f roles=["a","b"]
      0 job_submitted job=first framework=f role=a resources=cpus:4 duration_s=100
      10 job_submitted job=second framework=f role=a resources=cpus:4 duration_s=100
      110 job_submitted job=wide framework=f role=b resources=cpus:8 duration_s=100
      110 job_submitted job=huge framework=f role=b resources=cpus:9 duration_s=100)"));
  output("run jobs.jsonl");
  EXPECT_EQ(json("explain --job second")["details"],
            Json::array({{{"reason", "limit"}, {"detail", "role a limit=cpus:4"}, {"wait_s", 90}}}));
  EXPECT_EQ(wait_of("wide"), Json({{"resources", 90}}));
  EXPECT_EQ(row_of(json("audit")["rows"], "role", "b")["shortfall"]["cpus"], 4 * 90);
  EXPECT_THAT(output("verify"), AllOf(HasSubstr("3 turns checked"), HasSubstr("0 skipped")));
}

}  // namespace
}  // namespace fairledger::test
