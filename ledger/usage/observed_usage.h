#pragma once

#include "ledger/history/observed_history.h"
#include "ledger/usage/job_choice.h"
#include "ledger/usage/tally.h"

namespace fairledger {

// Adds up the jobs of the report's period, with the report's count of jobs and its notes on them. Of a job's details
// it counts only the resources that the query chooses or prices, unless the tally is itemised.
void add_observed_usage(const ObservedHistory& history, const JobChoice& jobs, UsageTally& tally, UsageReport& report,
                        const Progress& progress);

}  // namespace fairledger
