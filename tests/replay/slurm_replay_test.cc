// What-ifs on a Slurm site. examples/slurm-day.json has what the real Slurm did under each.
#include <fmt/format.h>

#include "tests/support/import_fixture.h"

namespace fairledger::test {
namespace {

using ::testing::AllOf;
using ::testing::StartsWith;

constexpr const char* gpu_cap = "--set slurm.qos.normal.MaxTRESPerUser=gres/gpu=6";

class SlurmDay : public ImportTest {
 protected:
  void SetUp() override {
    shell("cp -r $SOURCE/examples/slurm-day day && cp $SOURCE/examples/slurm-day.json real");
    output("import day --tz UTC");
  }

  double real_wait(const std::string& change, const std::string& place) const {
    const Json runs = Json::parse(read("real"))[change];
    double sum = 0;
    std::ranges::for_each(runs, [&](const Json& run) { sum += run[Json::json_pointer(place)].get<double>(); });
    return sum / static_cast<double>(runs.size());
  }
  static double wait_in(const Json& part) { return part["candidate"]["wait_mean_over_runs_s"]; }
  Json candidate(const std::string& flags) const { return json("replay " + flags)["candidate"]; }
  // The day's folder, after a change to one of its files.
  void edit(const std::string& file, const std::string& script) const {
    ASSERT_EQ(shell(fmt::format("rm -rf site && cp -r day site && sed -i -E '{}' site/{}", script, file)).status, 0);
  }
};

TEST_F(SlurmDay, PredictsWhatTheRealSlurmDidUnderEachChange) {
  const std::map<std::string, std::string> changes{
      {"base", ""},
      {"shares", "--set roles.science/biology.weight=200 --set slurm.account.engineering.fairshare=10"},
      {"no-fairshare", "--set SLURM.priorityweightfairshare=0"},
      {"gpu-cap", gpu_cap},
      {"more-nodes", "--add-nodes 2:c01"}};
  for (const auto& [name, flags] : changes) {
    const Json result = json("replay --noise 8 " + flags);
    EXPECT_NEAR(wait_in(result) / real_wait(name, "/all"), 1, 0.15) << name;
    EXPECT_NEAR(wait_in(row_of(result["partitions"], "partition", "gpu")) / real_wait(name, "/partitions/gpu"), 1, 0.1)
        << name;
    if (name != "no-fairshare") {
      EXPECT_EQ(result["noise"]["detectable"], name == "gpu-cap" || name == "more-nodes") << name;
    }
    EXPECT_GT(result["noise"]["wait_mean_band_s"], real_wait("base", "/all") / 7) << name;
  }
}

TEST_F(SlurmDay, PredictsWhatCuttingTimeLimitsReallyDid) {
  for (const std::string day : {"2", "3"}) {
    shell(fmt::format("cp $SOURCE/tests/lab/days/{}.json real", day));
    output(fmt::format("import $SOURCE/tests/lab/days/{0} --tz UTC --ledger day{0}", day));
    const Json result = json("replay --right-size time --noise 8 --ledger day" + day);
    const double predicted = wait_in(result) - result["baseline"]["wait_mean_over_runs_s"].get<double>();
    EXPECT_NEAR(predicted, real_wait("right-sized", "/all") - real_wait("base", "/all"),
                0.15 * real_wait("base", "/all"));
  }
}

TEST_F(SlurmDay, PreemptionShortensTheHighQosWaitAndItsSavedRunReplaysTheSame) {
  const std::string flags =
      "--set slurm.PreemptType=preempt/qos --set slurm.PreemptMode=REQUEUE --set slurm.qos.high.Preempt=normal";
  const Json result = json("replay --noise 3 --save saved " + flags);
  EXPECT_NEAR(wait_in(row_of(result["qos"], "qos", "high")) / real_wait("preempt", "/qos/high"), 1, 0.1);
  EXPECT_EQ(result["candidate"]["used"], result["baseline"]["used"]);
  EXPECT_THAT(output("log --ledger saved"), HasSubstr("job_preempted"));
  EXPECT_EQ(json("verify --ledger saved")["ok"], true);
  const Json again = json("replay --ledger saved");
  EXPECT_EQ(again["recorded"], again["baseline"]);
  EXPECT_EQ(again["baseline"]["wait_mean_s"], result["candidate"]["wait_mean_s"]);
  EXPECT_EQ(json("usage --ledger saved")["total"]["used"]["cpus"],
            result["candidate"]["used"]["cpus"].get<double>() + result["candidate"]["lost"]["cpus"].get<double>());
  EXPECT_EQ(json("replay --shadow --ledger saved --to 2026-03-02T04:00")["cycles_changed"], 0);
  output("audit --ledger saved");
}

TEST_F(SlurmDay, ASiteFolderSaysTheSameAsFlags) {
  edit("qos.psv", R"(/^normal/s/\|\|30/|gres\/gpu=6|30/)");
  EXPECT_EQ(candidate("--site site"), candidate(gpu_cap));
  edit("assoc.psv", R"(s/cpu=200/cpu=100/; s/(biology\|\|science\|\|)30/\1200/)");
  EXPECT_EQ(candidate("--site site"),
            candidate("--set slurm.account.climate.GrpTRES=cpu=100 --set roles.science/biology.weight=200"));
  EXPECT_EQ(candidate("--set slurm.account.climate.GrpTRES=cpu=-1"),
            candidate("--set roles.science/climate.limit=null"));
  edit("nodes.txt", "/NodeName=g0[34]/d");
  EXPECT_EQ(candidate("--site site"), candidate("--remove-nodes 'g[03-04]'"));
  edit("config.txt", "s/^(PriorityDecayHalfLife +=).*/\\1 14-00:00:00/");
  EXPECT_EQ(candidate("--site site"), candidate("--set slurm.PriorityDecayHalfLife=14-0"));
  EXPECT_NE(candidate("--site site"), candidate(""));

  write("site/slurm.conf", "ClusterName=twin\nPriorityWeightAge=1\n");
  EXPECT_THAT(refusal("replay --site site"), AllOf(HasSubstr("PriorityWeightAge"), HasSubstr("config.txt")));
  write("site/slurm.conf", "ClusterName=twin\nInclude /etc/slurm/more.conf\n");
  EXPECT_THAT(refusal("replay --site site"), HasSubstr("more.conf"));
}

TEST_F(SlurmDay, RefusedJobsAreNamedAndNeverFlatter) {
  const std::string flag = "slurm.partition.CPU.maxtime=1:00:00";
  const Json result = json("replay --noise 1 --set " + flag);
  const int refused = std::stoi(shell("awk -F'|' '$6 == \"cpu\" && $18 > \"01:00:00\"' day/sacct.psv | wc -l").out);
  EXPECT_EQ(result["candidate"]["refused"], refused);
  EXPECT_EQ(result["refused"][0]["jobs"].size(), refused);
  EXPECT_EQ(result["refused"][0]["rule"], "partition cpu MaxTime=01:00:00");
  EXPECT_GT(result["candidate"]["wait_mean_s"], result["baseline"]["wait_mean_s"]);
  const std::string sweep =
      "sweep --set slurm.PriorityWeightAge=9 --add-nodes 1:c01 --to 2026-03-03 --vary " + flag + ",4:00:00";
  const Json rows = json(sweep)["rows"];
  EXPECT_EQ(rows[0]["outcome"]["stranded"], refused);
  EXPECT_EQ(rows[0]["unbeaten"], false);
  EXPECT_EQ(rows[1]["unbeaten"], true);
  EXPECT_THAT(output(sweep),
              AllOf(HasSubstr("PriorityWeightAge=9"), HasSubstr("c01"), HasSubstr("2026-03-03"), HasSubstr("strands")));
}

TEST_F(SlurmDay, WhatIsNotModelledIsNamedOrRefusedAndWhatHasNoEffectIsSaid) {
  for (const std::string setting :
       {"TopologyPlugin=topology/tree", "PreemptMode=SUSPEND,GANG", "qos.normal.GrpWall=100",
        "SchedulerParameters.bf_busy_nodes=true", "partition.cpu.OverSubscribe=FORCE:2"}) {
    EXPECT_THAT(refusal("replay --set slurm." + setting), HasSubstr("not modelled")) << setting;
  }
  EXPECT_THAT(refusal("sweep --vary slurm.OverTimeLimit=0,10"), HasSubstr("not modelled"));
  EXPECT_THAT(refusal("replay --set slurm.PriorityWeightAeg=1"), HasSubstr("PriorityWeightAge"));
  EXPECT_THAT(refusal("replay --set slurm.PriorityMaxAge=soon"), HasSubstr("PriorityMaxAge"));
  EXPECT_THAT(refusal("replay --add-nodes 2:c99"), HasSubstr("c[01-08]"));
  EXPECT_THAT(notes_of(json("replay --set offers.chunk=25%")), HasSubstr("no effect"));
  EXPECT_THAT(notes_of(json("replay --set slurm.qos.nromal.Priority=1")), HasSubstr("spelt right"));
  edit("config.txt", "s/^(PriorityFlags +=).*/\\1 INCR_ONLY/");
  output("import site --ledger other");
  EXPECT_THAT(notes_of(json("replay --set slurm.PriorityWeightAge=1 --ledger other")),
              HasSubstr("not modelled: PriorityFlags=incr_only"));
}

TEST_F(SlurmDay, TheVerdictIsCloseOnlyWithTheSitesFiles) {
  const Json result = json("replay");
  EXPECT_EQ(result["fidelity"]["verdict"], "close");
  EXPECT_EQ(result["fidelity"]["missing"], Json::array());
  double error = 0;
  for (const Json& role : result["roles"]) {
    error += std::abs(role["baseline"]["wait_mean_s"].get<double>() - role["recorded"]["wait_mean_s"].get<double>()) *
             role["recorded"]["jobs"].get<double>();
  }
  EXPECT_NEAR(result["fidelity"]["role_error"].get<double>(),
              error / (501 * result["recorded"]["wait_mean_s"].get<double>()), 1e-6);
  output("import day/sacct.psv --nodes day/nodes.txt --ledger bare");
  EXPECT_EQ(json("replay --ledger bare")["fidelity"]["verdict"], "far");
  EXPECT_THAT(output("replay --ledger bare"), AllOf(StartsWith("Do not set policy by this"), HasSubstr("sacctmgr")));
  usage_of({"job,user,start,end,cpus\n1,u,100,200,1\n"});
  EXPECT_EQ(json("replay")["fidelity"]["verdict"], "unknown");
}

// As sprio showed it at that time.
TEST_F(SlurmDay, ExplainGivesAJobsPriority) {
  const Json priority = json("explain --job 50 --at 2026-03-02T02:02:31")["priority"];
  // Age grows by 7 in each PriorityCalcPeriod, and the record does not say when those began.
  EXPECT_NEAR(priority["total"].get<double>(), 9823, 7);
  EXPECT_NEAR(priority["age"].get<double>(), 181, 7);
  for (const auto& [part, points] :
       {std::pair("fairshare", 3846), {"job_size", 47}, {"partition", 750}, {"qos", 5000}}) {
    EXPECT_EQ(priority[part], points) << part;
  }
  output("run day --ledger run");
  const Json own = json("explain --job 50 --at 2026-03-02T02:02:31 --ledger run");
  EXPECT_EQ(own["priority"]["qos"], 5000);
  EXPECT_THAT(own["cycles"].dump(), HasSubstr("QOS high MaxJobsPerUser=4"));
}

TEST_F(SlurmDay, FromStartsWithTheRecordedUsageOnAnyClusterThatCanHoldTheWork) {
  EXPECT_EQ(json("replay --from 2026-03-02T09:00")["fidelity"]["verdict"], "close");
  EXPECT_GT(candidate("--from 2026-03-02T06:00 --agent-count 16 --agent-resources "
                      "'cpus:32;mem:256000;gpus:4;gpus/a100:4;gpus/v100:4'")["finished"],
            250);
  EXPECT_THAT(refusal("replay --from 2026-03-02T06:00 --agent-count 1 --agent-resources cpus:8"),
              HasSubstr("cannot hold"));

  // Only the use before --from tells the two users apart.
  usage_of({"job,user,submit,start,end,cpus\n1,heavy,100,100,5000,1\n2,other,5000,5000,7000,1\n3,heavy,6000,7000,8000,"
            "1\n4,light,6001,8000,9000,1\n"},
           "--agent-count 1 --agent-resources cpus:1");
  const Json users =
      json("replay --from 6500 --set queue.scheduler=slurm --set slurm.PriorityWeightFairshare=1000")["users"];
  EXPECT_EQ(row_of(users, "user", "light")["candidate"]["wait_mean_s"], 999);
  EXPECT_EQ(row_of(users, "user", "heavy")["candidate"]["wait_mean_s"], 2000);
}

// Three like jobs of an hour, on two nodes that could hold all.
using SlurmLimits = ImportTest;
TEST_F(SlurmLimits, EachHoldsAsSlurmDefinesIt) {
  import(
      "JobID|User|Account|Partition|QOS|Submit|Start|End|State|AllocTRES|Timelimit\n"
      "1|u|a|p|q|100000|100000|103600|COMPLETED|cpu=2,node=1|01:00:00\n"
      "2|u|a|p|q|100000|100000|103600|COMPLETED|cpu=2,node=1|01:00:00\n"
      "3|u|a|p|q|100000|100000|103600|COMPLETED|cpu=2,node=1|01:00:00\n",
      "--agent-count 2 --agent-resources cpus:4 --set queue.scheduler=slurm");
  const auto outcome = [&](std::initializer_list<const char*> settings) {
    return json(fmt::format("replay --set slurm.{}", fmt::join(settings, " --set slurm.")))["candidate"];
  };
  for (const char* two_at_once :
       {"qos.q.MaxJobsPA=2", "qos.q.GrpJobs=2", "qos.q.MaxTRESPA=cpu=5", "qos.q.MaxTRESPU=node=1",
        "account.root.GrpTRES=billing=4", "account.a.MaxJobs=2", "account.a.user.u.partition.p.GrpJobs=2"}) {
    EXPECT_EQ(outcome({two_at_once})["wait_max_s"], 3600) << two_at_once;
  }
  EXPECT_NEAR(outcome({"account.a.GrpTRESRunMins=cpu=300"})["wait_max_s"].get<double>(), 900 + 150, 150);
  for (const char* none :
       {"qos.q.MaxWall=59", "qos.q.MaxTRES=cpu=1", "qos.q.MinTRES=cpu=3", "qos.q.MaxTRESMins=cpu=119",
        "account.a.QOS=other", "account.a.MaxTRESPerNode=cpu=1", "partition.p.MinNodes=2", "partition.p.DenyQos=q",
        "partition.p.AllowAccounts=b", "partition.p.State=DOWN"}) {
    EXPECT_EQ(outcome({none})["refused"], 3) << none;
  }
  EXPECT_EQ(outcome({"account.a.MaxJobs=1", "qos.q.MaxJobsPU=3"})["wait_max_s"], 0);
  EXPECT_EQ(outcome({"partition.p.QOS=own", "qos.own.MaxJobsPU=1", "qos.q.MaxJobsPU=3"})["wait_max_s"], 7200);
  EXPECT_EQ(outcome({"partition.p.QOS=own", "qos.own.MaxJobsPU=1", "qos.q.MaxJobsPU=3",
                     "qos.q.Flags=OverPartQOS"})["wait_max_s"],
            0);
  EXPECT_EQ(outcome({"qos.q.GrpJobs=1", "AccountingStorageEnforce=associations"})["wait_max_s"], 0);
}

using AnyHistory = ProgramTest;
TEST_F(AnyHistory, TakesSlurmsSchedulerAndAnotherClusterFromAnyTime) {
  EXPECT_EQ(json("run $SOURCE/examples/week.jsonl --set queue.scheduler=slurm")["outcome"]["finished"], 101);
  EXPECT_EQ(json("verify")["ok"], true);
  const Json result = json("replay --from 2026-03-03T12:00 --agent-count 16 --agent-resources 'cpus:32;mem:128GB'");
  EXPECT_EQ(result["candidate"]["finished"], result["candidate"]["jobs"]);
}

}  // namespace
}  // namespace fairledger::test
