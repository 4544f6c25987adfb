#pragma once

#include "ledger/budget.h"

namespace fairledger {

// The rows of these grants down the role tree, with nothing spent. One that renews has a row for each term that begins
// before `until`, and at least one. One that was taken back in full has none.
std::vector<BudgetReport::Row> rows_of_grants(const std::vector<Entered<BudgetGrant>>& grants, Instant until);

// A row for each resource of each GrpTRESMins that holds at the end of the record, spent as Slurm counts it.
// `is_shown` is asked of each before any work is done.
void add_slurm_budgets(const RecordedUse& use, const Zone& zone,
                       const std::function<bool(const BudgetReport::Row&)>& is_shown, BudgetReport& report);

}  // namespace fairledger
