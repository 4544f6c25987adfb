#pragma once

#include "ledger/history/observed_history.h"
#include "replay/demand/demand.h"

namespace fairledger {

Demand observed_demand(const ObservedHistory& history, const Period& period, const Zone& zone, const Progress& progress,
                       const std::vector<Kind>& counted);

}  // namespace fairledger
