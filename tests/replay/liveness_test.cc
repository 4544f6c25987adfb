// The two invariants of polite frameworks, on seeded random demand in every chunk mode and with every set of levels.
#include <gtest/gtest.h>

#include "allocator/resource_text.h"
#include "ledger/os/scratch_folder.h"
#include "ledger/proof/reexecution.h"
#include "ledger/text/event_json.h"
#include "replay/simulation/outcome.h"
#include "replay/simulation/simulation.h"
#include "tests/support/random_history.h"
#include "tests/support/twin.h"

namespace fairledger::test {
namespace {

using std::chrono::seconds;

Demand random_demand(std::uint64_t seed) {
  Dice dice(seed);
  Demand demand{.config_changes = {{Instant(), PolicyChanged{random_policy(seed, dice, {.may_strand_jobs = false})}}}};
  for (int agent = dice.roll(1, 4); agent > 0; --agent) {
    demand.config_changes.push_back({Instant(), AgentAdded{AgentId(fmt::format("n{}", agent)), random_agent(dice)}});
  }
  std::vector<FrameworkAdded> frameworks;
  for (int framework = dice.roll(2, 5); framework > 0; --framework) {
    frameworks.push_back(
        {FrameworkId(fmt::format("f{}", framework)), {random_role(dice)}, UserId("u1"), dice.one_in(3)});
    demand.config_changes.push_back({Instant(), frameworks.back()});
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
    demand.jobs.push_back(demand.jobs.row_for({job, job.user}, now));
  }
  return demand;
}

std::string log_of(const Demand& demand) {
  std::string log;
  for (const auto& [time, event] : demand.config_changes) {
    append_json_lines(log, {time, AppliedEvent{event}});
  }
  for (const JobRow& job : demand.jobs) {
    append_json_lines(log, {job.arrival, AppliedEvent{job.as_submitted()}});
  }
  return log;
}

// By the slow twin, which shares no code with the allocator or the simulation.
std::vector<bool> fitting_the_empty_cluster(const Demand& demand) {
  Twin twin;
  for (const auto& [time, event] : demand.config_changes) {
    twin.apply(time, event);
  }
  std::vector<bool> fits;
  for (const JobRow& job : demand.jobs) {
    twin.apply(job.arrival, job.as_submitted());
    fits.push_back(twin.can_ever_start(job.id));
  }
  return fits;
}

TEST(PoliteFrameworks, EveryJobThatCouldStartOnTheEmptyClusterFinishes) {
  std::size_t finished = 0;
  for (std::uint64_t seed = 0; seed < 45 * modes_and_levels; ++seed) {
    const Demand demand = random_demand(seed);
    const Simulation simulation = simulate(demand, {});
    ASSERT_EQ(simulation.stuck, std::vector<std::size_t>()) << "seed " << seed << ":\n" << log_of(demand);
    const std::vector<bool> fits = fitting_the_empty_cluster(demand);
    for (std::size_t index = 0; index < demand.jobs.size(); ++index) {
      ASSERT_TRUE(simulation.results[index].finished || !fits[index]) << "job " << index << " of seed " << seed << ":\n"
                                                                      << log_of(demand);
      finished += simulation.results[index].finished ? 1U : 0U;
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
    for (const auto& queued : state.jobs) {
      const JobSubmitted& job = queued.declared;
      EXPECT_FALSE(queued.waiting > 0 && !job.gang && free.usable_by(job.role, false).by_name().covers(job.resources))
          << job.job.text() << " fits " << to_text(free) << " on " << agent.id.text() << " at "
          << format_seconds(state.now.time_since_epoch());
    }
  }
}

TEST(PoliteFrameworks, TheClusterIsNeverQuietWhileAWaitingTaskFitsAndItsLedgerReplaysTheSame) {
  std::size_t quiet_moments = 0;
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
        ++quiet_moments;
        expect_no_task_fits(allocator.state());
      }
      EXPECT_EQ(reexecute(allocator, record), std::nullopt);
      const auto* const cycle = std::get_if<Cycle>(&record.body);
      is_quiet = cycle != nullptr && cycle->offers.empty();
      return !HasFailure();
    });
    const Demand recorded = demand_of(journal, {}, {});
    const Simulation again = simulate(recorded, {});
    EXPECT_TRUE(outcomes_of(again).roles == outcomes_of(original).roles);
    std::map<RoleId, Outcome> simulated = outcomes_of(original).roles;
    for (auto& [role, outcome] : simulated) {
      outcome.refused = 0;  // a record shows only that they did not start
    }
    EXPECT_TRUE(recorded_outcomes(recorded).roles == simulated);
    ASSERT_FALSE(HasFailure()) << "seed " << seed << ":\n" << log_of(demand);
  }
  EXPECT_GT(quiet_moments, 10 * modes_and_levels);
}

}  // namespace
}  // namespace fairledger::test
