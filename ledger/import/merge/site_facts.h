#pragma once

#include "ledger/history/observed_history.h"
#include "ledger/import/input/reading.h"

namespace fairledger {

// Fills in the batch's outages, registrations and unknown amounts. With `skips_repeats`, only what the ledger lacks.
void add_site_facts(const ObservedHistory& history, const Findings& findings, bool skips_repeats, BatchEnd& batch);

}  // namespace fairledger
