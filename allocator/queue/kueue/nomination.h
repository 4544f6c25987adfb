#pragma once

#include "allocator/queue/kueue/preemption.h"

namespace fairledger::kueue {

// The flavors that a pending Workload would get now, and whom it would evict for them.
struct Nomination {
  // Better comes later.
  enum class Mode : std::uint8_t { no_fit, no_victims, preempts, reclaims, fits };

  bool can_be_admitted() const { return mode == Mode::fits || !victims.empty(); }
  Member& queue() const { return *workload->like->request.queue; }

  Workload* workload = nullptr;
  Mode mode = Mode::fits;
  int borrows = 0;  // the height of the cohort from which it would
  Request::Choice choice;
  Charges charges;
  Victims victims;
};

Nomination nominate(Workload& workload, const Rules& rules, const Holders& holders);

}  // namespace fairledger::kueue
