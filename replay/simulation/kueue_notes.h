#pragma once

#include <set>
#include "replay/demand/demand.h"
#include "replay/demand/scenario.h"

// What a replay cannot say about a change to Kubernetes's quotas.
namespace fairledger {

// Refuses a quota or a queue that nothing could use, since that would look like proof that it does not matter.
Notes kueue_caveats(const Demand& demand, const Scenario& scenario, const Policy& before, const Policy& after);
Notes kueue_unmodelled(const std::set<std::string>& settings);
// A ResourceQuota keeps pods from being made, so the record lacks what it held back.
Notes resource_quota_caveats(const Demand& demand, const Policy& after);

}  // namespace fairledger
