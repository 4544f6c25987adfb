#pragma once

#include "allocator/queue/kueue/workloads.h"

namespace fairledger::kueue {

using Victims = std::vector<Workload*>;

// One search for Workloads to evict. It leaves the quotas as it found them.
struct Preemptor {
  // Those of one queue that it may evict, in the order in which they would go.
  Victims candidates_in(const Member& other) const;
  bool goes_before(const Workload* first, const Workload* second) const;
  bool fits(bool may_borrow) const;
  // The victims have given their quota back, and it fits. Spares those that it does not need, and lets all take it
  // again.
  Victims spare_needless(Victims victims, bool may_borrow) const;

  const Holders& holders;
  const Workload& workload;
  Member& queue;
  const Charges& charges;  // that it needs
  const Charges& lacking;  // those of them for which there is no room
};

// Both find none if no evictions would be enough.
Victims victims_by_priority(const Preemptor& preemptor);
Victims victims_by_share(const Preemptor& preemptor, const std::vector<Strategy>& strategies);

inline void take_again(const Victims& victims) {
  std::ranges::for_each(victims, [](Workload* each) { each->queue->take(each->charges); });
}
inline void give_back(const Victims& victims) {
  std::ranges::for_each(victims, [](Workload* each) { each->queue->give_back(each->charges); });
}

}  // namespace fairledger::kueue
