#pragma once

#include "ledger/history/observed_history.h"

namespace fairledger {

// Slurm's database keeps a job RUNNING for ever if it misses its end. Such a row counts only up to its time limit, or
// until a later run of the job was submitted.
Runaways find_runaways(const ObservedHistory& history);

// Names those that would have gone on in the period, with the use that is at stake.
std::optional<std::string> runaway_note(const ObservedHistory& history, const Period& period);

}  // namespace fairledger
