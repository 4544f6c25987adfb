#pragma once

#include <optional>
#include <string>

#include "allocator/allocator.h"
#include "ledger/journal.h"

namespace fairledger {

// Feeds one record of decided history to the allocator. If it does not decide what was recorded, says how it differs.
std::optional<std::string> reexecute(Allocator& allocator, const Record& record);

// The same, where a difference means that the ledger is damaged.
void reexecute_or_throw(Allocator& allocator, LedgerSize position, const Record& record);

// The allocator as it stood at that size: the last snapshot, and the records since.
Allocator allocator_at(const Journal& journal, LedgerSize size);

// The same from a state that is known to be the one at `known_size`.
Allocator allocator_at(const Journal& journal, LedgerSize size, LedgerSize known_size, const AllocatorState& known);

// A copy of the ledger that takes nothing from it but its records.
void rebuild(const Journal& journal, const LedgerPath& folder, const Progress& progress = {});

// One line: "offer 7 of cpus:4 on a1 to spark in eng".
std::string describe(const Offer& offer);

}  // namespace fairledger
