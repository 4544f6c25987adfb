// The two invariants of polite frameworks, on seeded random demand in every chunk mode and with every set of levels.
#include <gtest/gtest.h>

#include "allocator/resource_text.h"
#include "ledger/event_json.h"
#include "ledger/reexecution.h"
#include "ledger/scratch_folder.h"
#include "replay/outcome.h"
#include "replay/simulation.h"
#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

using std::chrono::seconds;

Demand random_demand(std::uint64_t seed) {
  Dice dice(seed);
  Demand demand{.setting = {{Instant(), PolicyChanged{random_policy(seed, dice, {.may_strand_jobs = false})}}}};
  for (int agent = dice.roll(1, 4); agent > 0; --agent) {
    demand.setting.push_back({Instant(), AgentAdded{AgentId(fmt::format("n{}", agent)), random_agent(dice)}});
  }
  std::vector<FrameworkAdded> frameworks;
  for (int framework = dice.roll(2, 5); framework > 0; --framework) {
    frameworks.push_back(
        {FrameworkId(fmt::format("f{}", framework)), {random_role(dice)}, UserId("u1"), dice.one_in(3)});
    demand.setting.push_back({Instant(), frameworks.back()});
  }
  Instant now;
  for (int index = 0; index < 25; ++index) {
    const FrameworkAdded framework = dice.pick(frameworks);
    const JobSubmitted job{JobId(fmt::format("j{}", index)),
                           framework.framework,
                           framework.roles.front(),
                           random_task(dice),
                           UserId(dice.pick({"u1", "u2", "u3"})),
                           dice.roll(1, 6),
                           dice.one_in(3),
                           seconds(dice.roll(0, 100))};
    now += seconds(dice.roll(0, 20));
    demand.jobs.push_back({job, job.user, now, never, {{job.tasks, job.duration.value_or(Duration())}}});
  }
  return demand;
}

std::string log_of(const Demand& demand) {
  std::string log;
  for (const auto& [time, event] : demand.setting) {
    append_json_lines(log, {time, AppliedEvent{event}});
  }
  for (const WantedJob& job : demand.jobs) {
    append_json_lines(log, {job.arrival, AppliedEvent{job.declared}});
  }
  return log;
}

// Whether the job starts when it has the cluster to itself.
bool starts_alone(Demand demand, std::size_t index) {
  demand.jobs = {demand.jobs[index]};
  return simulate(demand, {}).fates.front().started();
}

TEST(PoliteFrameworks, EveryJobThatCouldStartOnTheEmptyClusterFinishes) {
  std::size_t finished = 0;
  for (std::uint64_t seed = 0; seed < 45 * modes_and_levels; ++seed) {
    const Demand demand = random_demand(seed);
    const Simulation simulation = simulate(demand, {});
    ASSERT_EQ(simulation.stuck, std::vector<std::size_t>()) << "seed " << seed << ":\n" << log_of(demand);
    for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
      ASSERT_TRUE(simulation.fates[index].finished || !starts_alone(demand, index))
          << "job " << index << " of seed " << seed << ":\n"
          << log_of(demand);
      finished += simulation.fates[index].finished ? 1U : 0U;
    }
  }
  EXPECT_GT(finished, 500 * modes_and_levels);
}

// In a policy without quota, only a reservation or a hoard may hold a free resource back from a single task.
void expect_no_task_fits(const AllocatorState& state) {
  for (const AllocatorState::Agent& agent : state.agents) {
    Resources free = agent.total;
    for (const AllocatorState::Task& task : state.tasks) {
      free -= task.agent == agent.id ? task.group.resources * task.group.count : Resources();
    }
    for (const AllocatorState::OpenOffer& open : state.offers) {
      free -= open.offer.agent == agent.id ? open.offer.resources : Resources();
    }
    for (const auto& [job, submitted, waiting, started] : state.jobs) {
      EXPECT_FALSE(waiting > 0 && !job.gang && free.usable_by(job.role, false).by_name().covers(job.resources))
          << job.job.text() << " fits " << to_text(free) << " on " << agent.id.text() << " at "
          << format_seconds(state.now.time_since_epoch());
    }
  }
}

TEST(PoliteFrameworks, TheClusterIsNeverQuietWhileAWaitingTaskFitsAndItsLedgerReplaysTheSame) {
  for (std::uint64_t seed = 0; seed < 3 * modes_and_levels && !HasFailure(); ++seed) {
    const Demand demand = random_demand(seed);
    const ScratchFolder folder;
    const Scenario no_holding_back{{PolicyDocument::parse(R"({"roles": null, "offers": {"reserve_after_s": 1e9}})")}};
    const Simulation original = [&] {
      auto journal =
          value_or_throw(JournalingAllocator::open(folder / "ledger", {.all_at_once = true, .simulated = true}));
      Simulation simulation = simulate(demand, no_holding_back, &journal);
      throw_unless_ok(journal.sync());
      return simulation;
    }();
    const Journal journal = Journal::read(folder / "ledger");
    Allocator allocator;
    bool is_quiet = false;
    journal.scan({}, [&](LedgerSize /*position*/, const Record& record) {
      if (is_quiet) {
        expect_no_task_fits(allocator.state());
      }
      EXPECT_EQ(reexecute(allocator, record), std::nullopt);
      const auto* const cycle = std::get_if<Cycle>(&record.body);
      is_quiet = cycle != nullptr && cycle->offers.empty();
      return !HasFailure();
    });
    const Demand recorded = demand_of(journal, {}, {});
    const Simulation again = simulate(recorded, {});
    EXPECT_TRUE(outcomes_of(recorded, again.fates, again.setting).roles ==
                outcomes_of(demand, original.fates, original.setting).roles);
    EXPECT_TRUE(recorded_outcomes(recorded).roles == outcomes_of(demand, original.fates, original.setting).roles);
    ASSERT_FALSE(HasFailure()) << "seed " << seed << ":\n" << log_of(demand);
  }
}

}  // namespace
}  // namespace fairledger::test
