// A simulation that starts jobs in one step, against the same with a journal, which goes through offers.
#include <gtest/gtest.h>

#include "allocator/resource_text.h"
#include "ledger/os/scratch_folder.h"
#include "replay/simulation/simulation.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

PolicyDocument task_policy(std::uint64_t seed, Dice& dice) {
  return PolicyDocument()
      .patched(random_policy(seed, dice))
      .patched(PolicyDocument::parse(fmt::format(
          R"({{"offers": {{"chunk": "task", "agent_order": "id", "max_per_cycle": null, "reserve_after_s": {}}},
           "roles": {{"a": {{"unit": null}}, "b": {{"unit": null}}}}}})",
          dice.pick({"0", "20", "100"}))));
}

Demand wide_demand(std::uint64_t seed) {
  using std::chrono::seconds;
  Dice dice(seed);
  Demand demand{.config_changes = {{Instant(), PolicyChanged{task_policy(seed, dice)}}}};
  for (int run = dice.roll(1, 3); run > 0; --run) {
    const Resources size = parse_resources(dice.pick({"cpus:1;mem:1024", "cpus:4;mem:4096", "cpus:3;mem:8192;gpus:1"}));
    for (int agent = dice.roll(1, 25); agent > 0; --agent) {
      demand.config_changes.push_back({Instant(), AgentAdded{AgentId(fmt::format("n{}-{:02}", run, agent)), size}});
    }
  }
  std::vector<FrameworkAdded> frameworks;
  for (int framework = dice.roll(1, 4); framework > 0; --framework) {
    frameworks.push_back({FrameworkId(fmt::format("f{}", framework)), {random_role(dice)}, UserId("u1")});
    demand.config_changes.push_back({Instant(), frameworks.back()});
  }
  demand.config_changes.push_back(
      {Instant(seconds(200)), PolicyChanged{PolicyDocument::parse(R"({"roles": {"c": {"weight": 5}}})")}});
  Instant now;
  for (int index = 0; index < 80; ++index) {
    const FrameworkAdded framework = dice.pick(frameworks);
    const seconds length(dice.roll(0, 100));
    JobSubmitted job{JobId(fmt::format("j{}", index)),
                     framework.framework,
                     framework.roles.front(),
                     parse_resources(dice.pick({"cpus:1", "cpus:1;mem:1024", "cpus:2;mem:512", "cpus:1;gpus:1"})),
                     UserId(dice.pick({"u1", "u2"})),
                     dice.one_in(2) ? dice.roll(1, 3) : dice.roll(1, 40),
                     !dice.one_in(4)};
    job.time_limit = dice.one_in(8) ? std::nullopt : std::optional(length + seconds(dice.roll(0, 50)));
    now += seconds(dice.roll(0, 8));
    job.duration = length;
    demand.jobs.emplace_back(demand.jobs.row_for({job, job.user}, now)).withdrawn =
        dice.one_in(10) ? now + seconds(60) : never;
  }
  return demand;
}

// Returns how many jobs waited.
std::size_t expect_as_by_offers(const Demand& demand, const Scenario& scenario) {
  const ScratchFolder folder;
  auto journal = value_or_throw(JournalingAllocator::open(folder / "ledger", {.all_at_once = true, .simulated = true}));
  const Simulation by_offers = simulate(demand, scenario, &journal);
  const Simulation direct = simulate(demand, scenario);
  std::size_t waited = 0;
  for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
    const JobResult& result = direct.results[index];
    const auto is_same = [&](const Span& a, const Span& b) {
      return a.period == b.period && demand.jobs[index].held_in(a) == demand.jobs[index].held_in(b) &&
             a.count == b.count;
    };
    EXPECT_TRUE(std::ranges::equal(result.spans, by_offers.results[index].spans, is_same)) << "job " << index;
    waited += result.started() && result.start() > demand.jobs[index].arrival + std::chrono::seconds(1) ? 1U : 0U;
  }
  return waited;
}

TEST(DirectLaunch, DoesSoUnderSlurmsSchedulerToo) {
  const Scenario slurm{{PolicyDocument::parse(
      R"({"queue": {"scheduler": "slurm"}, "slurm": {"PriorityType": "priority/multifactor", "PriorityWeightFairshare": 1000, "PriorityCalcPeriod": "1"}})")}};
  std::size_t waited = 0;
  for (std::uint64_t seed = 0; seed < modes_and_levels; ++seed) {
    SCOPED_TRACE(seed);
    waited += expect_as_by_offers(wide_demand(seed), slurm);
  }
  EXPECT_GT(waited, 20 * modes_and_levels);
}

TEST(DirectLaunch, StartsAndEndsEveryTaskWhenOffersWould) {
  std::size_t waited = 0;
  for (std::uint64_t seed = 0; seed < 4 * modes_and_levels; ++seed) {
    SCOPED_TRACE(seed);
    const Demand demand = wide_demand(seed);
    ASSERT_TRUE(launches_directly(demand, demand.config_changes));
    waited += expect_as_by_offers(demand, {});
  }
  EXPECT_GT(waited, 100 * modes_and_levels);
}

}  // namespace
}  // namespace fairledger::test
