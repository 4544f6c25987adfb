#pragma once

#include <vector>

#include "allocator/event.h"
#include "ledger/history/outage.h"

namespace fairledger {

// The changes in time order, with the outages as an allocator takes them. A node that is down or drained is draining.
// Reservations go into the policy at the first change, since Slurm knows of them ahead.
std::vector<TimedEvent> with_outages(std::vector<TimedEvent> config_changes, const std::vector<Outage>& outages);

}  // namespace fairledger
