#pragma once

#include "replay/demand/demand.h"

namespace fairledger {

// Gives the demand its chains, and moves the arrival of each job that waited for other jobs, or for its array's limit,
// back to when it could have been eligible. The jobs must have their own ids.
void link_chains(Demand& demand);

}  // namespace fairledger
