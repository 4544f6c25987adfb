#pragma once

#include <map>
#include <vector>

#include "allocator/constraints.h"
#include "allocator/resources.h"
#include "ledger/period.h"

// What a pod pays for. The recorder, the importer and the scheduler all go by this.
namespace fairledger::kubernetes {

// Each holds from its time until the next. Before the first, nothing is held.
using HeldOverTime = std::map<Instant, Resources>;
Resources held_at(const HeldOverTime& held, Instant time);

// `request` with its GPUs in physical cards. A share that the node's labels do not explain is `uncounted`.
Resources metered(const Resources& request, const NodeLabels& node);

// The periods in which a node was not Ready.
class Silences {
 public:
  // Returns whether one began or ended. A silence dates its own beginning, so `time` matters for its end.
  bool see(const NodeLabels& labels, Instant time);
  // From when a pod is no longer charged, since it did not outlive a silence. `state` is how it ended, if it has.
  Instant cut_off(const Period& run, std::string_view state) const;
  // Of the one that still lasts.
  Instant since() const { return periods_.empty() || periods_.back().to != never ? never : periods_.back().from; }

 private:
  std::vector<Period> periods_;
};

// The state of the last part of such a pod that is charged.
constexpr std::string_view node_fail_state = "NODE_FAIL";

}  // namespace fairledger::kubernetes
