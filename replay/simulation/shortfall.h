#pragma once

#include "replay/exactness.h"
#include "replay/simulation/outcome.h"

namespace fairledger::audit {

// Fills in the shortfall of the whole and of each role, as `audit` would find it. With `by_user`, also each user's.
// `results` is null for the record's own. Returns whether they are exact.
bool add_shortfall(Outcomes& outcomes, const Demand& demand, const std::vector<JobResult>* results,
                   const std::vector<TimedEvent>& config_changes, bool by_user, ExactWork exact_work = ExactWork::all);

}  // namespace fairledger::audit
