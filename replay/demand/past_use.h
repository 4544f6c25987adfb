#pragma once

#include <vector>

#include "allocator/state.h"
#include "ledger/journal.h"

namespace fairledger {

// What ran before some time: where Slurm's fair share starts from. It is kept run by run, since what it comes to
// depends on the policy.
class PastUse {
 public:
  PastUse() = default;
  PastUse(const Journal& journal, Instant before, const Progress& progress = {});

  // Sets its `usage` and `spent`.
  void add_to(AllocatorState& state, Instant time, const site::Rules& rules) const;

 private:
  // Who ran what: role, user, partition, QOS, resources and nodes.
  using Use = std::tuple<RoleId, UserId, Name, Name, Resources, TaskCount>;

  std::vector<std::pair<Use, std::vector<Period>>> runs_;
};

}  // namespace fairledger
