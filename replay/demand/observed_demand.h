#pragma once

#include "ledger/history/observed_history.h"
#include "replay/demand/demand.h"

namespace fairledger {

Demand observed_demand(const ObservedHistory& history, const Period& period, const Zone& zone, const Progress& progress,
                       const std::vector<Kind>& counted, std::set<Kind> limited, bool with_use);

// What a simulation of this demand needs, and the ledger lacks, each with the dump that has it.
std::vector<std::string> missing_from(const ObservedHistory& history, const Demand& demand, bool is_from_slurm);

}  // namespace fairledger
