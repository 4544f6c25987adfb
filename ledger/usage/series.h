#pragma once

#include "ledger/usage/usage.h"

namespace fairledger {

// Fills in the report's series and role tree.
void add_series(const Journal& journal, UsageReport& report, const Progress& progress);

}  // namespace fairledger
