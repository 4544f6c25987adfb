#pragma once

#include "allocator/queue/slurm/starter.h"

namespace fairledger::slurm {

// Goes down the order. A job starts if it fits on nodes that no job above it has planned for the time of its limit.
// Any other gets a plan. `planned` gains the first planned start on the node of each offer that it makes.
void backfill(Starter& starter, const OfferId& last_offer, std::vector<PlannedStart>& planned);

}  // namespace fairledger::slurm
