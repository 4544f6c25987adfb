// Queues and jobs so long that the allocator takes its short cuts, against the twin, which takes none.
#include <gtest/gtest.h>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"
#include "tests/support/random_history.h"
#include "tests/support/twin.h"

namespace fairledger::test {
namespace {

// An allocator in task mode and its twin, with a few frameworks.
class Pair {
 public:
  explicit Pair(std::uint64_t seed) : dice(seed) {
    apply(PolicyChanged{random_policy(seed, dice)});
    apply(PolicyChanged{PolicyDocument::parse(R"({"offers": {"chunk": "task", "reserve_after_s": 5}})")});
    for (int agent = dice.roll(1, 4); agent > 0; --agent) {
      apply(AgentAdded{AgentId(fmt::format("n{}", agent)), random_agent(dice)});
    }
    for (int framework = dice.roll(1, 4); framework > 0; --framework) {
      apply(frameworks_.emplace_back(FrameworkAdded{FrameworkId(fmt::format("f{}", framework)), {random_role(dice)}}));
    }
  }

  void apply(const Event& event) {
    allocator.apply(now_, event);
    twin_.apply(now_, event);
  }

  void submit(const Resources& shape, TaskCount tasks, bool gang) {
    const FrameworkAdded framework = dice.pick(frameworks_);
    apply(
        JobSubmitted{JobId(fmt::format("job{}", ++jobs_)), framework.framework, framework.roles.front(), shape,
                     UserId(dice.pick({"u1", "u2"})), tasks, gang,
                     dice.one_in(5) ? std::nullopt : std::optional<Duration>(std::chrono::seconds(dice.roll(1, 60)))});
  }

  // Returns the tasks that were granted.
  TaskCount cycle() {
    now_ += std::chrono::seconds(dice.roll(1, 4));
    const std::vector<Offer> offers = allocator.cycle(now_).offers;
    const std::vector<Offer> expected = twin_.cycle(now_);
    EXPECT_EQ(offers.size(), expected.size());
    TaskCount granted = 0;
    for (std::size_t index = 0; index < std::min(offers.size(), expected.size()); ++index) {
      EXPECT_EQ(offers[index].agent, expected[index].agent);
      EXPECT_EQ(to_text(offers[index].resources), to_text(expected[index].resources));
      EXPECT_EQ(offers[index].chunks, expected[index].chunks);
      EXPECT_TRUE(offers[index].jobs == expected[index].jobs);
      std::ranges::for_each(offers[index].jobs, [&](const JobTasks& tasks) { granted += tasks.count; });
    }
    return granted;
  }

  Dice dice;
  Allocator allocator;

 private:
  Twin twin_;
  std::vector<FrameworkAdded> frameworks_;
  Instant now_;
  int jobs_ = 0;
};

TEST(LongQueues, AreServedAsIfEveryJobWereTried) {
  TaskCount granted = 0;
  const std::vector<std::uint64_t> seeds = sampled_seeds(modes_and_levels);
  for (const std::uint64_t seed : seeds) {
    SCOPED_TRACE(seed);
    Pair pair(seed);
    for (int step = 0; step < 400 && !HasFailure(); ++step) {
      if (step < 200 || pair.dice.one_in(10)) {
        pair.submit(parse_resources(pair.dice.pick({"cpus:1;mem:512", "cpus:2;mem:512", "cpus:1;mem:6000", "cpus:5"})),
                    pair.dice.roll(1, 3), pair.dice.one_in(2));
      } else if (pair.dice.one_in(3)) {
        granted += pair.cycle();
      } else if (const Event event = random_event(pair.allocator.state(), pair.dice, step);
                 !std::holds_alternative<FrameworkRemoved>(event) && !std::holds_alternative<FrameworkUpdated>(event)) {
        pair.apply(event);
      }
    }
  }
  EXPECT_GT(granted, 30 * std::ssize(seeds));
}

TEST(ManyLikeTasks, AreGrantedAsIfOneByOne) {
  TaskCount granted = 0;
  const std::vector<std::uint64_t> seeds = sampled_seeds(modes_and_levels);
  for (const std::uint64_t seed : seeds) {
    SCOPED_TRACE(seed);
    Pair pair(seed);
    pair.submit(parse_resources("cpus:1"), 2, /*gang=*/true);
    pair.cycle();
    pair.submit(parse_resources("cpus:1"), pair.allocator.cluster()[Kind::cpus()] / Amount::units(1) - 1,
                /*gang=*/true);
    pair.cycle();
    pair.cycle();
    for (int job = 0; job < 5; ++job) {
      pair.submit(parse_resources(pair.dice.pick({"cpus:0.003;mem:1", "cpus:0.007", "mem:11", "cpus:0.002;mem:9"})),
                  pair.dice.roll(200, 2000), /*gang=*/false);
    }
    granted += pair.cycle();
  }
  EXPECT_GT(granted, 1000 * std::ssize(seeds));
}

TEST(CutCycles, AreRepeatedByTheirGrantsWithAndWithoutShortCuts) {
  int cut = 0;
  for (std::uint64_t seed = 0; seed < modes_and_levels; ++seed) {
    SCOPED_TRACE(seed);
    Pair pair(seed);
    if (seed % 3 == 0) {
      pair.apply(PolicyChanged{PolicyDocument::parse(R"({"offers": {"chunk": "cpus:0.1", "min_chunk": null}})")});
    }
    for (int job = 0; job < 4; ++job) {
      pair.submit(parse_resources(pair.dice.pick({"cpus:0.003;mem:1", "mem:2"})), 2000, /*gang=*/false);
    }
    const AllocatorState before = pair.allocator.state();
    const Cycle cycle = pair.allocator.cycle({}, nullptr, {.work = pair.dice.roll(1, 400)});
    cut += cycle.cut_after > 0 ? 1 : 0;
    Trace trace;
    for (Trace* const traced : {&trace, static_cast<Trace*>(nullptr)}) {
      EXPECT_TRUE(Allocator(before).cycle({}, traced, CycleLimit::to_repeat(cycle.cut_after)) == cycle);
    }
  }
  EXPECT_GT(cut, 20);
}

TEST(ManyLikeTasks, ABillionAreSharedByWeight) {
  Allocator allocator;
  allocator.apply(
      {}, PolicyChanged{PolicyDocument::parse(R"({"offers": {"chunk": "task"}, "roles": {"a": {"weight": 3}}})")});
  allocator.apply({}, AgentAdded{AgentId("n"), parse_resources("mem:1000000")});
  for (const char* name : {"a", "b"}) {
    allocator.apply({}, FrameworkAdded{FrameworkId(name), {RoleId(name)}});
    allocator.apply(
        {}, JobSubmitted{
                JobId(name), FrameworkId(name), RoleId(name), parse_resources("mem:0.001"), {}, max_tasks_of_a_job});
  }
  const std::vector<Offer> offers = allocator.cycle({}).offers;
  ASSERT_EQ(offers.size(), 2);
  EXPECT_EQ(offers[0].jobs.front().count, 750'000'000);
  EXPECT_EQ(offers[1].jobs.front().count, 250'000'000);
}

}  // namespace
}  // namespace fairledger::test
