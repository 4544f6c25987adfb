#pragma once

#include "ledger/history/observed_history.h"
#include "replay/demand/demand.h"

namespace fairledger {

Demand observed_demand(const ObservedHistory& history, const Period& period, const Zone& zone, const Progress& progress,
                       const std::vector<Kind>& counted);

// The job as it would be submitted, with all that it was given. Its `resources` are those that are shared out.
JobSubmitted declared_job(const ObservedJob& observed);

}  // namespace fairledger
