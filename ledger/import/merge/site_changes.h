#pragma once

#include "ledger/history/observed_history.h"
#include "ledger/import/input/reading.h"

namespace fairledger {

// The changes of policy and agents that an import makes, given the `earlier` ones. It fills in what `batch` says of the
// site, and adds a warning for each that changes what was recorded of the past.
std::vector<TimedEvent> config_changes_of(const ObservedHistory& history, const std::vector<TimedEvent>& earlier,
                                          const ImportOptions& options, const Findings& findings, BatchEnd& batch,
                                          std::vector<std::string>& warnings);

// Refuses `changes` if they make no sense from some time on. Returns the allocator's warnings at their end.
std::vector<std::string> check_config_from(Instant time, const std::vector<TimedEvent>& changes);

}  // namespace fairledger
