#pragma once

#include <optional>
#include <string>

#include "ledger/observed_history.h"

namespace fairledger {

// The most that an observed history's jobs held at once, against the cluster that it states.
struct PeakUse {
  Resources peak;  // each resource at its own time
  bool has_cluster = false;
  // That use went beyond the stated cluster, as it does in most real logs, or lies in resources that it lacks.
  std::vector<std::string> notes;
};

PeakUse peak_use(const ObservedHistory& history, const Period& period = {});

// The setting of the history. If that has no agents, it gets one of the size of the peak use, with a caveat.
std::vector<TimedEvent> setting_with_cluster(const ObservedHistory& history, const Period& period,
                                             std::vector<std::string>& caveats, std::vector<std::string>& notes);

}  // namespace fairledger
