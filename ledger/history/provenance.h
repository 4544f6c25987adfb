#pragma once

#include <string>
#include <vector>

#include "allocator/resource_names.h"
#include "ledger/journal.h"
#include "ledger/text/time_text.h"

// What every report says of the ledger that it was read from.
namespace fairledger {

// Reports that state what the record lacks first leave such a note out of the rest.
inline bool is_gap_note(const Note& note) { return note.is(note_codes::gap) || note.is(note_codes::set_aside); }
Note gap_note(const Period& gap, std::string_view cause, const Zone& zone);

// What every report on a decided ledger says: that it is simulated, if so, and what it was made with.
Notes opening_notes(const Journal& journal);

// "decided", "observed" or "simulated".
std::string_view history_word(const Opening& opening);

// What the reports on this ledger show, if the user has `chosen` these or none.
ResourceChoice resource_choice(const Opening& opening, std::vector<Kind> chosen);

// From the first event of a decided ledger to its last.
Period decided_span(const Journal& journal);

}  // namespace fairledger
