#pragma once

#include "ledger/usage/job_choice.h"
#include "ledger/usage/tally.h"

namespace fairledger {

// Adds up the tasks and offers of the report's period, from the first `size` records, with the report's count of jobs.
// Tasks that name no job count as a job for each group.
void add_decided_usage(const Journal& journal, LedgerSize size, const JobChoice& jobs, UsageTally& tally,
                       UsageReport& report, const Progress& progress);

}  // namespace fairledger
