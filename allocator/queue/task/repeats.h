#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "allocator/queue/task/placement.h"

namespace fairledger::internal {

// Notices when leaves take turns with single tasks of the same jobs on the same agents, and works out how long that
// goes on, so that a billion tasks are granted by arithmetic. It lasts for one stage.
class Repeats {
 public:
  // A leaf's last grant.
  struct Repeat {
    Job* job;
    Portion portion;
    const Reservation* outlasted;  // may be null
  };

  explicit Repeats(Books& books) : books_(books) {}

  // After each grant. `may_repeat` is false if another job of the leaf could take its turn.
  void note(Job& job, const Placement& placement, const Reservation* outlasted, bool may_repeat);
  bool are_due() const { return !repeats_.empty() && in_a_row_ >= patience_ * std::ssize(repeats_); }

  // Of next_grants(), in turns that are taken one by one.
  std::int64_t cost() const { return 1000 * std::ssize(repeats_); }

  // The grants that up to `most_turns` next turns would make, with each leaf's in one. `goes_on` tells whether the
  // leaf's next grant would be the same again, in the books as they are when it is called.
  std::vector<Repeat> next_grants(std::int64_t most_turns, absl::FunctionRef<bool(const Repeat&)> goes_on);

 private:
  static constexpr std::int64_t least_patience = 32;

  bool keep_the_reservation(const std::vector<TaskCount>& turns) const;
  bool fit(const std::vector<TaskCount>& turns, absl::FunctionRef<bool(const Repeat&)> goes_on);

  Books& books_;
  std::vector<Repeat> repeats_;
  absl::flat_hash_map<const ShareLeaf*, std::size_t> places_;
  std::int64_t in_a_row_ = 0;
  std::int64_t patience_ = least_patience;
};

}  // namespace fairledger::internal
