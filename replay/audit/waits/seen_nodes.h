#pragma once

#include <vector>

#include "replay/audit/waits/queue_record.h"

// What the jobs' lists of nodes say of a site whose own files were not imported.
namespace fairledger::audit {

// None if the list is empty, or is free text.
std::vector<AgentId> nodes_named(const Name& list);

// In time order.
std::vector<QueueRecord::NodeSighting> partitions_by_use(const ObservedHistory& history, Instant before);

// Each node as large as the most that ran on it. None unless jobs ran in several partitions, and all name their nodes.
std::vector<AgentAdded> nodes_by_use(const ObservedHistory& history);

}  // namespace fairledger::audit
