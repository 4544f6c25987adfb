#pragma once

#include <absl/container/btree_set.h>

#include "allocator/site/rules/limits.h"

namespace fairledger::site {

// Which waiting jobs gain priority by their age. Under a limit on accruing jobs, only the oldest do, and the next
// begins when one of them stops waiting. Jobs go by their serial numbers, and are added oldest first.
class Accrual {
 public:
  void add(const Terms& terms, std::uint64_t job, Instant now);
  void remove(std::uint64_t job, Instant now);
  // After a change of the rules, all jobs must be added again. They keep the age that they have.
  void forget_limits();

  // Nothing if it is from its arrival, and `never` if it has not begun.
  std::optional<Instant> ages_from(std::uint64_t job) const;
  // Before it is added.
  void restore(std::uint64_t job, Instant from) { put_off_[job] = from; }

 private:
  struct Group {
    std::int64_t accruing = 0;
    absl::btree_set<std::uint64_t> others;
  };

  absl::flat_hash_map<const Counter*, Group> groups_;
  absl::flat_hash_map<std::uint64_t, const Counter*> group_of_;
  absl::flat_hash_map<std::uint64_t, Instant> put_off_;
};

}  // namespace fairledger::site
