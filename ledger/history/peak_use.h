#pragma once

#include "ledger/history/observed_history.h"

namespace fairledger {

// The most that an observed history's jobs held at once, against the cluster that it states.
struct PeakUse {
  Resources peak;  // each resource at its own time
  bool has_cluster = false;
  // That use went beyond the stated cluster, as it does in most real logs, or lies in resources that it lacks.
  Notes notes;
};

PeakUse peak_use(const ObservedHistory& history, const Period& period = {});

// The history's changes of policy and agents. If it states no agents, one of the size of the peak use is added, with a
// caveat. A time of unknown capacity gets one too.
std::vector<TimedEvent> config_changes_with_cluster(const ObservedHistory& history, const Period& period,
                                                    const Zone& zone, Notes& caveats, Notes& notes);

}  // namespace fairledger
