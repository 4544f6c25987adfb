#pragma once

#include "allocator/queue/slurm/waiting_jobs.h"

namespace fairledger::slurm {

struct Victim {
  internal::Job* job;
  site::PreemptMode mode;
  Instant exempt_until;
  Duration grace{};
  std::vector<const site::Part*> parts;  // on the nodes that were looked at
};

// Whether jobs on these terms can preempt any.
bool may_preempt(const site::Rules& rules, const site::Terms& terms);

// The running jobs that must go for one of this class to fit on the `usable` nodes: the lowest first, until it fits,
// and then without those that it turns out not to need. None if that is not enough.
std::vector<Victim> choose_victims(internal::Books& books, site::State& site, const JobClass& jobs,
                                   const NodeSet& usable);

// Ends all tasks of the job, and says so in `effects`.
void preempt(internal::Books& books, const site::Rules& rules, const Victim& victim, const JobId& by, Effects& effects);

}  // namespace fairledger::slurm
