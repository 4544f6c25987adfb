#pragma once

#include "ledger/journal.h"

namespace fairledger {

// Makes a new ledger that begins when this one ends, with its policy, agents, frameworks, jobs and running tasks. Open
// offers and filters stay behind, and waits count from then. Refuses observed history, which has no such state.
void carry_over(const Journal& journal, const LedgerPath& folder);

}  // namespace fairledger
