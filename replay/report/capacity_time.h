#pragma once

#include "replay/report.h"

namespace fairledger {

// Partitions that share nodes, taken together. Nodes and jobs of no known partition are a pool too.
struct NodePool {
  std::set<Name> partitions;
  Name busiest;  // of those
  Utilization use;
};

struct NodePools {
  std::vector<NodePool> pools;
  std::map<AgentId, std::set<Name>> partitions_of_node;  // at any time in the period
};

// The part of a period that a record of this span speaks of.
Period recorded_part(const Period& period, const Period& span);

// Adds the capacity and the outage of the cluster and of its partitions, which must have what was allocated. A node is
// out while it drains, while it is powered down, and in a reservation for maintenance.
NodePools add_capacity(const std::vector<TimedEvent>& config_changes, std::vector<Outage> outages,
                       PeriodFigures& figures);

}  // namespace fairledger
