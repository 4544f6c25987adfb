#pragma once

#include <vector>

#include "ledger/history/observed_history.h"

namespace fairledger {

// The changes in time order, with the outages as an allocator takes them. A node that is down or drained is draining.
// Reservations go into the policy at the first change, since Slurm knows of them ahead.
std::vector<TimedEvent> with_outages(std::vector<TimedEvent> config_changes, const std::vector<Outage>& outages);

// The same with the history's outages, where a reservation of some cores takes only those, and drains begin earlier.
std::vector<TimedEvent> with_outages(std::vector<TimedEvent> config_changes, const ObservedHistory& history,
                                     Notes& notes);

}  // namespace fairledger
