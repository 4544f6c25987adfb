#include <fmt/format.h>

#include "tests/support/program.h"

namespace fairledger::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;

class Tune : public ProgramTest {
 protected:
  // Each hour, one long job and then five short ones wait for the one node. The short ones are in QOS quick. From
  // `swapped_from` on, the long one is.
  void import_hours(int swapped_from, int hours = 30) const {
    std::string lines =
        R"(0 policy_changed patch={"queue":{"scheduler":"slurm"},"slurm":{"qos":{"quick":{"Priority":"10"}}}}
        0 agent_added agent=n1 resources=cpus:8
)";
    for (int hour = 0; hour < hours; ++hour) {
      int start = hour * 3600;
      const auto add = [&](int job, std::string_view role, int length, bool is_quick) {
        lines += fmt::format(
            "{} job_observed job=j{}-{} user={} role={} qos={} resources=cpus:8 time_limit_s=3000 start={} end={}\n",
            hour * 3600 + 5 * job, hour, job, role, role, is_quick ? "quick" : "normal", start, start + length);
        start += length;
      };
      add(0, "first", 100, false);
      const bool is_swapped = hour >= swapped_from;
      add(1, "long", is_swapped ? 60 : 2000, false);
      for (int job = 2; job < 7; ++job) {
        add(job, "short", is_swapped ? 400 : 60, true);
      }
    }
    write("log.jsonl", events(lines));
    output("import log.jsonl");
  }

  static constexpr const char* search = "tune --vary slurm.PriorityWeightQOS=0..1000 ";
};

TEST_F(Tune, FindsAPlantedBetterSetting) {
  import_hours(30);
  for (const std::string goal : {"wait_mean", "wait_p95", "slowdown_mean"}) {
    const Json result = json(search + ("--tries 6 --minimize " + goal));
    // The jobs that wait already when the last third begins make its 95th percentile.
    EXPECT_EQ(result["confirmed"], goal != "wait_p95") << goal;
    EXPECT_NE(result["best"]["settings"]["slurm.PriorityWeightQOS"], "0");
    EXPECT_EQ(result["tries"].size(), 6U);
    EXPECT_EQ(result["best"]["search"]["baseline"]["jobs"].get<int>() +
                  result["best"]["holdout"]["baseline"]["jobs"].get<int>(),
              30 * 7 + 5);
  }
  EXPECT_THAT(output(search), EndsWith("\nPriorityWeightQOS=50  # in slurm.conf\n"));
  EXPECT_THAT(output("tune --set slurm.PriorityWeightQOS=100 --vary slurm.qos.normal.Priority=0,100"),
              HasSubstr("\nsacctmgr modify qos where name=normal set Priority=0\n# together with"));
}

TEST_F(Tune, DropsHopelessTriesOfALargeHistoryEarly) {
  import_hours(1800, 1800);

  const Json result = json("tune --vary slurm.PriorityWeightQOS=0,1000 --vary slurm.PriorityWeightAge=0,1,2,3,4,5,6,7");
  EXPECT_EQ(result["dropped"], 8);
  EXPECT_EQ(result["confirmed"], true);
  ASSERT_EQ(result["tries"].size(), 8U);
  for (const Json& each : result["tries"]) {
    EXPECT_EQ(each["settings"]["slurm.PriorityWeightQOS"], "1000");
  }
}

TEST_F(Tune, AGainInTheFirstTwoThirdsAloneIsNone) {
  import_hours(19);
  const Json result = json(search);
  EXPECT_FALSE(result["best"]["settings"].empty());
  EXPECT_EQ(result["confirmed"], false);
  EXPECT_THAT(output(search), AllOf(HasSubstr("No gain that holds"), Not(HasSubstr("slurm.conf\n"))));
}

TEST_F(Tune, HurtsNoProtectedRoleAndStrandsNoJob) {
  import_hours(30);
  for (const std::string& flags : {std::string(search) + "--protect 10%", std::string(search) + "--role long",
                                   std::string("tune --vary slurm.qos.normal.MaxWall=10")}) {
    const Json result = json(flags);
    EXPECT_EQ(result["best"]["settings"], Json::object()) << flags;
    EXPECT_EQ(result["confirmed"], false);
  }
}

TEST_F(Tune, ASeedGivesOneResultOnAnyNumberOfCores) {
  import_hours(30);
  const std::string flags = std::string(search) + "--vary slurm.PriorityDecayHalfLife=1-0..14-0 --tries 12 --seed ";
  EXPECT_EQ(json(flags + "1 --jobs 1"), json(flags + "1 --jobs 3"));
  EXPECT_NE(json(flags + "1")["tries"], json(flags + "2")["tries"]);
  EXPECT_THAT(refusal(search + std::string("--minimize cost")), HasSubstr("wait_p95"));
  EXPECT_THAT(refusal(search + std::string("--protect 10")), HasSubstr("10%"));
  EXPECT_THAT(refusal("tune --vary slurm.PriorityWeightAge=9..1"), HasSubstr("backwards"));
}

TEST_F(Tune, SlowdownTakesARunAsAtLeastAMinute) {
  write("jobs.csv", "job,submit,start,end,cpus\n1,0,0,600,1\n2,0,600,630,1\n");
  output("import jobs.csv");
  EXPECT_EQ(json("replay")["recorded"]["slowdown_mean"], (1 + 630.0 / 60) / 2);
}

}  // namespace
}  // namespace fairledger::test
