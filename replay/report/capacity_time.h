#pragma once

#include "replay/report.h"

namespace fairledger {

// Adds the capacity and the outage of the cluster and of its partitions. A node is out while it drains, and in a
// reservation for maintenance. Returns whether each node was in exactly one partition.
bool add_capacity(const std::vector<TimedEvent>& config_changes, const std::vector<Outage>& outages, PeriodFigures& figures);

bool is_maintenance(const Outage& outage);

}  // namespace fairledger
