#pragma once

#include "replay/demand/demand.h"
#include "replay/demand/scenario.h"

namespace fairledger {

// Refuses a scenario that sets what is not modelled. Returns what must be said first of its other settings: a change
// that can have no effect would look like proof that it does not matter.
Notes setting_caveats(const Demand& demand, const Scenario& scenario);

// Names the recorded settings that bear on scheduling and are not modelled. Empty if there are none.
Notes unmodelled_notes(const Demand& demand);

}  // namespace fairledger
