#pragma once

#include "ledger/history/observed_history.h"

namespace fairledger {

// Slurm records a drain only once the node's last job has ended, though the node took no job for some time before. This
// moves each such drain back to the last start of a job on its node, or on a node that was drained with it.
void infer_starts_of_drains(std::vector<Outage>& outages, const ObservedHistory& history, Notes& notes);

}  // namespace fairledger
