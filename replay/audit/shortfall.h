#pragma once

#include "replay/outcome.h"

namespace fairledger::audit {

// Fills in the shortfall of the whole and of each role, as `audit` would find it. With `by_user`, also each user's.
// `fates` is null for the record's own.
void add_shortfall(Outcomes& outcomes, const Demand& demand, const std::vector<Fate>* fates,
                   const std::vector<TimedEvent>& setting, bool by_user);

}  // namespace fairledger::audit
