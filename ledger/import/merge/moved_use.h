#pragma once

#include "ledger/history/observed_history.h"

namespace fairledger {

// What an import did to the use that was recorded `before` it, as sentences for its summary. Empty if it did nothing.

// Use that now counts under other roles, because accounts have moved in the tree.
std::string use_moved_between_roles(const ObservedHistory& before, const ObservedHistory& after);
// The change of the totals in the period that release 1 recorded.
std::string use_changed_in_format_1(const ObservedHistory& before, const ObservedHistory& after,
                                    const Period& imported);

}  // namespace fairledger
