#pragma once

#include "daemon/follow/kubernetes/scheduler/cluster_view.h"

namespace fairledger::kubernetes {

// Says for each member of the gang whether it starts with others, alone, or not yet. Returns those that have newly
// been given first claim.
std::vector<const KnownPod*> plan_gang(const std::vector<KnownPod*>& members, const Payers& payers,
                                       const Namespaces& namespaces);

}  // namespace fairledger::kubernetes
