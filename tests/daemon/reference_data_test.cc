// Against data that is not ours to ship: Mesos's own offers, public logs and a real Slurm's reports. These skip unless
// that data lies in ../shared.
#include <fmt/format.h>

#include <fstream>

#include "allocator/text.h"
#include "tests/support/program.h"

namespace fairledger::test {
namespace {

class ReferenceData : public ProgramTest {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(SOURCE_FOLDER "/../shared/check-offers")) {
      GTEST_SKIP() << "there is no reference data in ../shared";
    }
    std::filesystem::create_directory_symlink(SOURCE_FOLDER "/../shared", path("data"));
  }
};

TEST_F(ReferenceData, TheOffersAreThoseOfMesosAndOfEachChunkRule) {
  const Finished checked = shell("python3 data/check-offers fairledger data/cases/mesos data/cases/chunks");
  EXPECT_EQ(checked.status, 0) << checked.out;
}

TEST_F(ReferenceData, EveryScriptedCaseVerifies) {
  const Finished checked = shell(R"(for history in data/cases/*/*.history.jsonl; do
      rm -rf ledger; { fairledger run $history --script --ledger ledger && fairledger verify --ledger ledger; } >out 2>&1 || { echo $history; cat out; }
    done)");
  EXPECT_EQ(checked.out, "");
}

TEST_F(ReferenceData, TheKthLogRunsVerifiesAndReplaysAsRecorded) {
  output("run data/traces/swf/KTH-SP2-1996.swf.gz");
  EXPECT_EQ(json("verify")["ok"], true);
  const Json replay = json("replay");
  EXPECT_EQ(replay["baseline"], replay["recorded"]);
  EXPECT_EQ(replay["jobs_changed"], 0);
  EXPECT_EQ(replay["baseline"]["used"]["cpus"], 2'024'618'666);
  EXPECT_NEAR(replay["baseline"]["wait_mean_s"].get<double>(), 6300, 200);
}

TEST_F(ReferenceData, PublicLogsHaveTheirPublishedTotals) {
  const std::string xdmod =
      " --header jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,"
      "exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname";
  const std::vector<std::pair<std::string, std::int64_t>> logs{
      {"swf/HPC2N*", 15'775'324'598},
      {"swf/CEA*", 1'283'962'819'886},
      {"swf/LLNL*", 44'985'495'280},
      {"sacct/xdmod-poz*" + xdmod, 259'143'395},
      {"sacct/xdmod-job*" + xdmod, 66'355'200},
      {"csv/* --column job=instance_sn,submit=creation_time,start=scheduled_time,end=deletion_time,cpus=cpu_request",
       324'176'602'362}};
  for (const auto& [arguments, cpu_seconds] : logs) {
    shell("rm -rf ledger");
    output("import data/traces/" + arguments);
    EXPECT_EQ(json("usage")["total"]["used"]["cpus"], cpu_seconds) << arguments;
  }
  output("import data/traces/mesos/* --ledger mesos");
}

// By user and resource. root has only the idle time of a reservation.
Json users_in_sreport(const std::filesystem::path& file) {
  const std::map<std::string_view, std::string> names{
      {"cpu", "cpus"}, {"billing", "billing"}, {"gres/gpu:a100", "gpus/a100"}, {"gres/gpu:v100", "gpus/v100"}};
  Json users;
  std::ifstream report(file);
  for (std::string line; std::getline(report, line);) {
    const std::vector<std::string_view> fields = split(line, "|");
    if (line.starts_with("twin|") && fields[2].starts_with('u') && names.contains(fields[fields.size() - 2]) &&
        fields.back() != "0") {
      users[std::string(fields[2])][names.at(fields[fields.size() - 2])] = std::stoll(std::string(fields.back()));
    }
  }
  return users;
}

TEST_F(ReferenceData, BillingAndGpusByTypeEqualSreportFromTheTableAndFromJson) {
  for (const std::string site : {"data/slurm/twin/base", "data/slurm/twin/preempt"}) {
    for (const std::string& source : {site, site + "/answers/sacct.json.gz"}) {
      shell("rm -rf ledger");
      output("import " + source);
      const Json usage = json("usage --resources cpus,billing,gpus/a100,gpus/v100");
      Json users;
      for (const Json& row : usage["rows"]) {
        users[row["user"].get<std::string>()] = row["used"];
      }
      EXPECT_EQ(users.size(), 12);
      EXPECT_EQ(users, users_in_sreport(path(site + "/answers/sreport.psv"))) << source;
    }
  }
}

TEST_F(ReferenceData, PrioritiesAreThoseOfSprio) {
  output("import data/slurm/twin/base");
  std::ifstream samples(path("data/slurm/twin/base/answers/sprio.psv"));
  int all = 0;
  int near = 0;
  for (std::string line; std::getline(samples, line);) {
    if (const std::vector<std::string_view> fields = split(line, "|"); line.starts_with("20")) {
      const Json priority = json(fmt::format("explain --job {} --at {}", fields[1], fields[0]))["priority"];
      near += std::abs(priority["total"].get<double>() / std::stod(std::string(fields[2])) - 1) <= 0.02 ? 1 : 0;
      ++all;
    }
  }
  EXPECT_GT(all, 100);
  EXPECT_GE(near, all * 95 / 100);
}

TEST_F(ReferenceData, ReasonsAreThoseOfSqueue) {
  output("import data/slurm/twin/base");
  std::ifstream samples(path("data/slurm/twin/base/answers/squeue.psv"));
  int all = 0;
  int agreeing = 0;
  for (std::string line; std::getline(samples, line);) {
    if (const std::vector<std::string_view> fields = split(line, "|"); line.starts_with("20")) {
      const std::string ours = json(fmt::format("explain --job {} --at {}", fields[1], fields[0]))["reason"];
      const bool is_limit = fields[2].starts_with("QOS") || fields[2].starts_with("Assoc");
      const bool is_held = fields[2] == "Dependency" || fields[2] == "BeginTime";
      agreeing += (ours == "limit") == is_limit && (ours == "not_eligible") == is_held && ours != "unexplained" ? 1 : 0;
      ++all;
    }
  }
  EXPECT_GT(all, 100);
  EXPECT_GE(agreeing, all * 9 / 10);
}

TEST_F(ReferenceData, NoJobOfAnOrdinaryDayWentOutOfTurn) {
  for (const std::string site : {"base", "shares", "no-fairshare", "gpu-cap", "more-nodes", "preempt"}) {
    shell("rm -rf ledger");
    output("import data/slurm/twin/" + site);
    EXPECT_THAT(json("audit")["findings"].dump(), Not(HasSubstr("out_of_turn"))) << site;
  }
}

TEST_F(ReferenceData, AReplayOfTheKthLogIsCloseOnlyIfItKeepsWhatIsUnexplained) {
  output("import data/traces/swf/KTH-SP2-1996.swf.gz");
  EXPECT_NE(json("replay")["fidelity"]["verdict"], "close");
  EXPECT_EQ(json("replay --keep-unexplained")["fidelity"]["verdict"], "close");
}

TEST_F(ReferenceData, ARecordWithPreemptedRunsReplaysAsItsJobs) {
  output("import data/slurm/twin/preempt");
  const Json result = json("replay --noise 3");
  EXPECT_EQ(result["recorded"]["jobs"], 501);
  EXPECT_NEAR(result["recorded"]["wait_mean_s"].get<double>(), 2597, 1);
}

TEST_F(ReferenceData, UsageEqualsEveryFigureOfSreport) {
  const std::map<std::string_view, std::string> names{{"cpu", "cpus"}, {"mem", "mem"}, {"gres/gpu", "gpus"}};
  for (const std::string form : {"final.psv", "all.psv", "steps.psv", "epoch.psv", "jobname.psv", "trailing-pipe.psv",
                                 "tz-berlin.psv --tz Europe/Berlin"}) {
    shell("rm -rf ledger");
    output("import --accounts data/slurm/lab/sacctmgr-assoc.psv data/slurm/lab/sacct-" + form);
    const Json rows = json("usage --by role,user")["rows"];
    std::ifstream report(path("data/slurm/lab/sreport.psv"));
    int figures = 0;
    for (std::string line; std::getline(report, line);) {
      if (const std::vector<std::string_view> fields = split(line, "|"); line.starts_with("lab|")) {
        std::int64_t sum = 0;
        for (const Json& row : rows) {
          const bool in_account =
              fields[1] == "root" ||
              ("/" + row["role"].get<std::string>() + "/").find("/" + std::string(fields[1]) + "/") !=
                  std::string::npos;
          const bool is_meant = fields.size() == 4
                                    ? in_account
                                    : row["user"] == fields[2] && row["role"].get<std::string>().ends_with(fields[1]);
          sum += is_meant ? row["used"].value(names.at(fields[fields.size() - 2]), std::int64_t{0}) : 0;
        }
        EXPECT_EQ(std::to_string(sum), fields.back()) << form << ": " << line;
        ++figures;
      }
    }
    EXPECT_GT(figures, 20);
  }
}

}  // namespace
}  // namespace fairledger::test
