#pragma once

#include "ledger/usage/efficiency/efficiency.h"
#include "ledger/usage/recorded_use.h"

namespace fairledger {

// Of the query's jobs in an observed history that ran in the period, and have ended.
std::vector<RecurringJob> recurring_jobs(const RecordedUse& use, const UsageQuery& query, const Period& period,
                                         const Progress& progress);

}  // namespace fairledger
