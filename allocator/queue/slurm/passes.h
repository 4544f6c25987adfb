#pragma once

#include "allocator/queue/slurm/pod_groups.h"

namespace fairledger::slurm {

// Goes down the order, and starts what fits. The first job of a partition that must wait for room closes the
// partition's nodes to all jobs below it.
void run_main_pass(Starter& starter, PodGroups& groups);

// Goes down the order. A job starts if it fits on nodes that no job above it has planned for the time of its limit.
// Any other gets a plan. `planned` gains the first planned start on the node of each offer that it makes.
void run_backfill(Starter& starter, PodGroups& groups, std::vector<PlannedStart>& planned);

}  // namespace fairledger::slurm
