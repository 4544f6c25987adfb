#pragma once

#include "allocator/queue/slurm/queue.h"

namespace fairledger::slurm {

struct Victim {
  internal::Job* job;
  PreemptMode mode;
  std::vector<internal::Task*> tasks;  // on the nodes that were looked at
};

// Whether jobs on these terms can preempt any.
bool may_preempt(const Rules& rules, const Terms& terms);

// The running jobs that must go for one of this class to fit on the `usable` nodes: the lowest first, until it fits,
// and then without those that it turns out not to need. None if that is not enough.
std::vector<Victim> choose_victims(Indexes& indexes, const JobClass& likes, const NodeSet& usable, Instant now);

// Ends all tasks of the job, and says so in `effects`.
void preempt(internal::Books& books, const Victim& victim, const JobId& by, Effects& effects);

}  // namespace fairledger::slurm
