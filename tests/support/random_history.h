#pragma once

#include <random>
#include <vector>

#include "allocator/state.h"

namespace fairledger::test {

// Seeded choices that are the same with any standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  int roll(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool one_in(int cases) { return roll(1, cases) == 1; }
  template <class Items>
  auto pick(const Items& items) {
    return items[static_cast<std::size_t>(roll(0, static_cast<int>(items.size()) - 1))];
  }
  const char* pick(std::initializer_list<const char*> words) { return pick(std::vector(words)); }

 private:
  std::mt19937_64 random_;
};

// Each seed has one pair of chunk and levels, and every pair comes up once in this many seeds.
constexpr std::uint64_t modes_and_levels = 42;

// The seeds of a long search: all that are below `count` with WHOLE_SEARCH=1, and otherwise a sample of them.
std::vector<std::uint64_t> sampled_seeds(std::uint64_t count);

struct RandomPolicyOptions {
  bool may_strand_jobs = true;  // max_chunk, or no growth
};
PolicyDocument random_policy(std::uint64_t seed, Dice& dice, RandomPolicyOptions options = {});

RoleId random_role(Dice& dice);
Resources random_agent(Dice& dice);
Resources random_task(Dice& dice);

// An event that is valid in this state. `serial` makes new ids.
Event random_event(const AllocatorState& state, Dice& dice, int serial);

}  // namespace fairledger::test
