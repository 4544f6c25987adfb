// What-ifs and audits on sites with mixed nodes, and what is inferred of their jobs.
#include <fmt/format.h>

#include "allocator/site/filters.h"
#include "replay/waits/recorded_queue.h"
#include "tests/support/import_fixture.h"

namespace fairledger::test {
namespace {

using ::testing::AllOf;

class SmallSite : public ImportTest {
 protected:
  // Times are hours of one day, and a job starts when it is eligible unless it says otherwise.
  struct Job {
    std::string user = "ann";
    int submit = 0;
    int eligible = submit;
    int start = eligible;
    int hours = 1;
    std::string node = "n1";
    int asked = 8;
    int given = asked;
    std::string partition = "batch";
    std::string features;
    std::string command = "sbatch job.sh";
  };

  void import_site(const std::string& conf, const std::vector<Job>& jobs) const {
    const auto time = [](int hour) { return fmt::format("2026-07-{:02}T{:02}:00:00", 1 + hour / 24, hour % 24); };
    std::string dump =
        "JobID|User|Account|Partition|Submit|Eligible|Start|End|State|NodeList|ReqTRES|AllocTRES|Timelimit|Constraints|"
        "SubmitLine\n";
    for (int id = 1; const Job& job : jobs) {
      dump += fmt::format("{}|{}|{}s|{}|{}|{}|{}|{}|COMPLETED|{}|cpu={},node=1|cpu={},node=1|{}:00:00|{}|{}\n", id++,
                          job.user, job.user, job.partition, time(job.submit), time(job.eligible), time(job.start),
                          time(job.start + job.hours), job.node, job.asked, job.given, job.hours, job.features,
                          job.command);
    }
    shell("mkdir -p site");
    write("site/sacct.psv", dump);
    write("site/slurm.conf",
          "ClusterName=c\nSelectType=select/cons_tres\nPriorityType=priority/multifactor\nPriorityWeightAge=1000\n" +
              conf);
    output("import site --tz UTC");
  }
  double hours_waited(const std::string& flags) const {
    return json("replay " + flags)["candidate"]["wait_mean_s"].get<double>() / 3600;
  }

  const std::string one_node = "NodeName=n1 CPUs=8\nPartitionName=batch Nodes=n1 Default=YES\n";
  const std::string two_nodes =
      "NodeName=n1 CPUs=8 Features=fast\nNodeName=n2 CPUs=16 Features=slow\nPartitionName=batch Nodes=n1,n2 "
      "Default=YES\n";
};

TEST_F(SmallSite, OnlyNodesWithTheFeatureHelpOrEntitle) {
  import_site(two_nodes, {{.hours = 2, .features = "fast|rare"}, {.start = 2, .features = "fast|rare"}});
  EXPECT_EQ(hours_waited("--add-nodes 1:n2"), 1);
  EXPECT_EQ(hours_waited("--add-nodes 1:n1"), 0);
  EXPECT_EQ(json("replay --remove-nodes n1")["candidate"]["refused"], 2);
  EXPECT_EQ(json("explain --job 2")["wait"], Json({{"resources", 7200}}));
  EXPECT_THAT(json("explain --job 2")["summary"], HasSubstr("(n1)"));
  EXPECT_EQ(json("audit")["rows"][0]["shortfall"], Json::object());
}

TEST_F(SmallSite, AnExclusiveJobIsPlacedByWhatItAskedFor) {
  import_site(two_nodes, {{.node = "n2", .asked = 2, .given = 16}, {.asked = 2, .given = 8}});
  const Json result = json("replay --remove-nodes n2");
  EXPECT_EQ(result["candidate"]["wait_mean_s"], 1800);
  EXPECT_EQ(result["candidate"]["used"]["cpus"], 2 * 8 * 3600);
  EXPECT_THAT(notes_of(result), HasSubstr("whole nodes for less: 2."));
}

TEST_F(SmallSite, AChainMovesWithItsFirstJob) {
  import_site(one_node, {{.user = "bob", .hours = 4}, {.start = 4}, {.eligible = 5}});
  const Json result = json("replay --add-nodes 1:n1");
  EXPECT_EQ(result["baseline"]["wait_mean_s"], result["recorded"]["wait_mean_s"]);
  EXPECT_EQ(result["jobs_changed"], 2);
  EXPECT_EQ(result["candidate"]["wait_max_s"], 0);
  EXPECT_THAT(notes_of(result), HasSubstr("earlier job of that user ended: 1."));
}

TEST_F(SmallSite, OnlyKnownOptionsAreTakenFromSubmitLine) {
  import_site(one_node, {{.command = "sbatch --export=KEY=secret --nice=7 --exclusive job.sh --password secret"}});
  EXPECT_THAT(output("log"), AllOf(HasSubstr("exclusive nice=7"), Not(HasSubstr("secret"))));
}

TEST_F(SmallSite, PreemptionShowsItsCostAndNoGainInUse) {
  import_site(one_node + "PartitionName=urgent Nodes=n1 PriorityTier=9\n",
              {{.hours = 20}, {.user = "bob", .submit = 19, .start = 20, .partition = "urgent"}});
  const std::string replay = "replay --set slurm.PreemptType=preempt/partition_prio --set slurm.PreemptMode=";
  const Json requeued = json(replay + "REQUEUE");
  const Json ann = row_of(requeued["users"], "user", "ann")["candidate"];
  EXPECT_EQ(ann["preemptions"], 1);
  EXPECT_EQ(ann["lost"]["cpus"], 19 * 8 * 3600);
  EXPECT_NEAR(ann["delay_mean_s"].get<double>(), 20 * 3600, 180);
  EXPECT_EQ(requeued["candidate"]["used"], requeued["baseline"]["used"]);
  EXPECT_LT(requeued["candidate"]["utilization"]["cpus"], requeued["baseline"]["utilization"]["cpus"]);
  EXPECT_THAT(output(replay + "REQUEUE"), HasSubstr("loses 19h 58m, counting lost runs"));
  EXPECT_EQ(json(replay + "CANCEL")["candidate"]["killed"], 1);
  EXPECT_THAT(output(replay + "CANCEL"), HasSubstr("loses work; jobs killed: 1 instead of 0"));
  EXPECT_EQ(json(replay + "CANCEL --from 2026-07-01T10:00")["candidate"]["lost"]["cpus"], 19 * 8 * 3600);
}

TEST_F(SmallSite, ARowWhoseBaselineIsFarGetsNoVerdict) {
  import_site(one_node, {{.hours = 2},
                         {.user = "bob", .start = 9},
                         {.user = "cy", .submit = 12, .hours = 2},
                         {.user = "cy", .submit = 12, .start = 14}});
  const Json users = json("replay --add-nodes 1:n1")["users"];
  EXPECT_EQ(row_of(users, "user", "bob")["fidelity"]["verdict"], "far");
  EXPECT_EQ(row_of(users, "user", "cy")["fidelity"]["verdict"], "close");
  EXPECT_THAT(output("replay --add-nodes 1:n1"), AllOf(HasSubstr("cannot say: its recorded mean wait is 9h"),
                                                       HasSubstr("gains 1h"), Not(HasSubstr("gains 2h"))));
}

TEST_F(SmallSite, ARouteSendsMatchingJobsElsewhere) {
  import_site(one_node + "NodeName=n2 CPUs=8\nPartitionName=short Nodes=n2\n",
              {{.hours = 4}, {.user = "bob", .start = 4}});
  for (const std::string condition : {"time_limit<=2h", "account=bobs", "cpus>=8,user!=ann"}) {
    EXPECT_EQ(hours_waited(fmt::format("--route '{}:short'", condition)), 0) << condition;
  }
  EXPECT_EQ(hours_waited("--route 'gpus>0:short'"), 2);
  EXPECT_THAT(refusal("replay --route 'cpus>1:shrot'"), HasSubstr("shrot"));
  EXPECT_THAT(refusal("replay --route 'colour=red:short'"), HasSubstr("time_limit"));
}

TEST_F(SmallSite, DemandRepeatsOrLeavesOutJobs) {
  import_site(one_node, {{}, {.submit = 2}, {.user = "bob", .submit = 4}, {.user = "bob", .submit = 6}});
  const Json doubled = json("replay --demand 200%");
  EXPECT_EQ(doubled["baseline"], json("replay")["baseline"]);
  EXPECT_EQ(doubled["recorded"]["jobs"], 4);
  EXPECT_EQ(doubled["candidate"]["jobs"], 8);
  EXPECT_EQ(doubled["candidate"]["wait_mean_s"], 1800);
  const Json users = json("replay --demand bobs=150% --demand 50%")["users"];
  EXPECT_EQ(row_of(users, "user", "bob")["candidate"]["jobs"], 3);
  EXPECT_EQ(row_of(users, "user", "ann")["candidate"]["jobs"], 1);
  EXPECT_THAT(refusal("replay --demand 1.3"), HasSubstr("130%"));
}

// The days in tests/lab/days that a real Slurm ran on 48 mixed nodes.
class CampusDay : public ImportTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    shell(fmt::format("cp $SOURCE/tests/lab/days/{}.json real", GetParam()));
    output("import --tz UTC $SOURCE/tests/lab/days/" + GetParam());
  }
};

// Asks the site afresh about all that waits, in each stretch.
struct FreshAnswers : audit::QueueObserver {
  explicit FreshAnswers(audit::RecordedQueue& queue) : queue(queue) {}

  void review(audit::Reasons& reasons) final {
    audit::RecordedSite& site = queue.site();
    for (const auto& [oldest, jobs] : queue.waiting()) {
      const audit::WaitingClass::InPartition& nearest = reasons.nearest(*jobs);
      const Instant start = queue.now() + Duration(1);
      const site::Rule rule = why_not(site, nearest, start, true, [&](const site::NodeSet& nodes) {
                                return site.fits(nearest, nodes);
                              }).rule;
      const WaitReason kept = reasons.common_reason(*jobs);
      const WaitReason fresh = rule == site::Rule::none   ? WaitReason::unexplained
                               : rule < site::Rule::room  ? WaitReason::limit
                               : rule == site::Rule::room ? WaitReason::resources
                                                          : WaitReason::outage;
      // These three have more to them than the site's answer.
      const bool was_just_at_a_limit =
          fresh == WaitReason::unexplained && limit_on(site, nearest, start - site.rules().priority.calc_period, true);
      if (!nearest.has_unmodelled_limit && rule != site::Rule::own_reservation && !was_just_at_a_limit) {
        ++seen[fresh];
        wrong += kept == fresh &&
                         reasons.open_nodes(*jobs, nearest) == (open_nodes(site, nearest, start) & nearest.large_nodes)
                     ? 0
                     : 1;
      }
    }
  }

  audit::RecordedQueue& queue;
  std::map<WaitReason, int> seen;
  int wrong = 0;
};

TEST_P(CampusDay, ReasonsThatAreKeptEqualFreshOnes) {
  const audit::QueueRecord record = audit::queue_record_of(Journal::read(path("ledger")), {});
  audit::RecordedQueue queue(record, record.period);
  FreshAnswers answers(queue);
  queue.add_observer(answers);
  queue.play();
  EXPECT_EQ(answers.wrong, 0);
  EXPECT_EQ(answers.seen.size(), 4);
}

TEST_P(CampusDay, PredictsWhatTheRealSlurmDid) {
  const std::map<std::string, std::string> changes{{"base", ""},
                                                   {"buy-new", "--add-nodes 6:new01"},
                                                   {"retire-old", "--remove-nodes 'old[09-16]'"},
                                                   {"licences", "--set slurm.Licenses=ansys:12"},
                                                   {"no-scavenge", "--set slurm.partition.scavenge.State=DOWN"}};
  for (const auto& [name, flags] : changes) {
    const Json runs = Json::parse(read("real"))[name];
    const auto real = [&](const std::string& place) {
      double sum = 0;
      std::ranges::for_each(runs, [&](const Json& run) { sum += run[Json::json_pointer(place)].get<double>(); });
      return sum / static_cast<double>(runs.size());
    };
    const auto predicted = [](const Json& part) { return part["candidate"]["wait_mean_over_runs_s"].get<double>(); };
    const auto is_near = [&](const Json& user) {
      const double wait = real("/users/" + user["user"].get<std::string>());
      return std::abs(predicted(user) - wait) <= std::max(0.35 * wait, 180.0);
    };
    const Json result = json("replay --noise 8 " + flags);
    EXPECT_NEAR(predicted(result) / real("/all"), 1, 0.15) << name;
    EXPECT_GE(std::count_if(result["users"].begin(), result["users"].end(), is_near), 16) << name;
  }
}

TEST_P(CampusDay, HasNoJobOutOfTurnAndLittleUnexplained) {
  EXPECT_THAT(json("audit --top 100")["findings"].dump(), Not(HasSubstr("out_of_turn")));
  const Json wait = json("report --month 2026-03")["wait"];
  double all = 0;
  std::ranges::for_each(wait, [&](const Json& seconds) { all += seconds.get<double>(); });
  EXPECT_LT(wait["unexplained"].get<double>(), 0.05 * all);
}

TEST_P(CampusDay, ThePeriodsRecordedUtilizationIsTheReports) {
  const std::string period = " --from 2026-03-02T02:00 --to 2026-03-02T07:00";
  const Json reported = json("report" + period)["cluster"]["utilization"];
  const Json replayed = json("replay" + period)["recorded"]["utilization"];
  for (const std::string kind : {"cpus", "gpus"}) {
    EXPECT_NEAR(replayed[kind].get<double>(), reported[kind].get<double>(), 1e-4) << kind;
  }
}

TEST_P(CampusDay, ASavedRunVerifies) {
  const Json result = json("replay --remove-nodes 'old[09-16]' --save saved");
  EXPECT_EQ(json("verify --ledger saved")["ok"], true);
  EXPECT_EQ(json("replay --ledger saved")["recorded"]["preemptions"], result["candidate"]["preemptions"]);
}

INSTANTIATE_TEST_SUITE_P(Seeds, CampusDay, ::testing::Values("campus1", "campus2"),
                         [](const auto& day) { return day.param; });

}  // namespace
}  // namespace fairledger::test
