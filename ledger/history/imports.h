#pragma once

#include "ledger/history/observed_history.h"

namespace fairledger {

// The imports and the voids of an observed ledger, oldest first. Their `voided_at` and `first_row` are not filled in.
std::vector<ObservedHistory::Import> read_imports(const Journal& journal);

}  // namespace fairledger
