#pragma once

#include <string>
#include <vector>

#include "ledger/journal.h"

namespace fairledger::audit {

// A bug replays as exactly as correct code does, so this judges the recorded offers by the rules alone: nothing is
// offered twice or to one who may not have it, limits and headroom hold, and no lower share that could plainly have
// taken an offer is passed over. Under Slurm's scheduler, partitions, limits, reservations and planned starts hold
// instead of the last two. Returns the first few breaches.
std::vector<std::string> broken_rules(const Journal& journal, const Progress& progress = {});

}  // namespace fairledger::audit
