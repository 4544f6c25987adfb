#pragma once

#include "replay/audit/share_tracker.h"
#include "replay/audit/waits/recorded_nodes.h"

namespace fairledger::audit {

// The sets of nodes that bound the work of these partitions: each one's own, and the unions of those that overlap.
std::vector<NodeGroup> node_groups(RecordedNodes& nodes, const std::set<Name>& partitions, const NodeSet& out);

}  // namespace fairledger::audit
