#pragma once

#include "ledger/history/observed_history.h"
#include "ledger/usage/efficiency/efficiency.h"
#include "ledger/usage/tally.h"

namespace fairledger {

using EfficiencyTally = RowTally<EfficiencyFigures>;

struct MeasuredCounts {
  std::uint64_t jobs = 0;
  std::uint64_t measured_jobs = 0;
  bool lacks_all_nodes = false;  // and some job left memory idle
  Note on_unknown_nodes = counted_note("unknown_nodes",
                                       "Jobs whose nodes' sizes are not in the ledger, so that none of their idle "
                                       "memory is held against them: {count}.");
};

// Adds the runs of the period to a tally that was made for this query. A run's use is spread evenly over its length.
MeasuredCounts add_measured_runs(const ObservedHistory& history, const UsageQuery& query, const Period& period,
                                 EfficiencyTally& tally, const Progress& progress);

}  // namespace fairledger
