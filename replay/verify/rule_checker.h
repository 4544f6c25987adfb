#pragma once

#include <string>
#include <vector>

#include "ledger/journal.h"

namespace fairledger::audit {

struct RuleCheck {
  std::vector<std::string> breaches;  // the first few
  // Each offer is a turn. Some rivals cannot be judged, such as those under a filter or a limit.
  std::uint64_t turns_checked = 0;
  std::uint64_t turns_checked_in_part = 0;
  std::uint64_t turns_skipped = 0;
  bool has_slurms_cycles = false;
  bool has_other_cycles = false;
};

// A bug replays as exactly as correct code does, so this judges the recorded offers by the rules alone: nothing is
// offered twice or to one who may not have it, limits and headroom hold, and no lower share that could plainly have
// taken an offer is passed over. Under Slurm's scheduler, partitions, limits, reservations and planned starts hold
// instead of the last two.
RuleCheck check_rules(const Journal& journal, const Progress& progress = {});

}  // namespace fairledger::audit
