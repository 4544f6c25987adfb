#pragma once

#include "replay/waits/recorded_queue.h"

namespace fairledger::audit {

// A job that waits, in one of its partitions.
struct Contender {
  site::Rank rank;
  const WaitingClass* jobs = nullptr;
  const WaitingClass::InPartition* in_partition = nullptr;
  const Wait* wait = nullptr;
};

// True if `first` outranks `second` by more than our error in priorities: usage, and the time at which Slurm worked it
// out, may be a little off, and a near tie of two accounts can move a user by many ranks.
bool surely_outranks(const Contender& first, const Contender& second, site::State& site, Instant now);

}  // namespace fairledger::audit
