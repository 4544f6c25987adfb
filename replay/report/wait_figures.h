#pragma once

#include "ledger/usage/recorded_use.h"
#include "replay/report.h"

namespace fairledger {

// Of the jobs that started in the period, by partition and size. Returns its notes.
Notes add_wait_percentiles(const RecordedUse& use, const RoleScope& scope, PeriodFigures& figures);

}  // namespace fairledger
