#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include <optional>
#include "allocator/site/rules/limits.h"
#include "allocator/state.h"

namespace fairledger::site {

// What each user has been billed, halved in each half-life. It is worked out only when a rate changes, so it does not
// depend on when cycles ran.
class DecayedUsage {
 public:
  struct Entry : AllocatorState::Usage {
    Int128 rate = 0;  // thousandths of a billing unit

    Int128 at(Instant time, const PrioritySettings& settings) const;
  };

  // Finds or makes it. An entry keeps its place for good.
  std::size_t place_of(const RoleId& role, const UserId& user, const Name& partition, Instant now);
  std::optional<std::size_t> find(const RoleId& role, const UserId& user, const Name& partition) const;
  const std::vector<Entry>& entries() const { return entries_; }
  // As it was when priorities were last worked out.
  static Int128 at_tick(const Entry& entry, Instant tick, const PrioritySettings& settings);

  void change_rate(std::size_t place, Int128 change, Instant now, const PrioritySettings& settings);
  // Before the rules change.
  void stop_all(Instant now, const PrioritySettings& settings);
  // Adds a run that began before `now` to an entry that is of that time.
  void add_past(std::size_t place, Amount rate, Instant from, Instant to, Instant now,
                const PrioritySettings& settings);

  std::vector<AllocatorState::Usage> saved() const;
  void restore(const AllocatorState::Usage& usage);

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::tuple<RoleId, UserId, Name>, std::size_t> places_;
};

// What work on `nodes` nodes adds to usage in each second.
Amount usage_rate(const Rules& rules, const Terms& terms, const Resources& held, TaskCount nodes);

}  // namespace fairledger::site
