#pragma once

#include <absl/container/flat_hash_map.h>
#include "allocator/queue/slurm/waiting_jobs.h"

namespace fairledger::slurm {

struct Victim {
  internal::Job* job;
  site::PreemptMode mode;
  Instant exempt_until;
  Duration grace{};
  std::vector<const site::Part*> parts;  // on the nodes that were looked at
};

// Tells quickly, within one cycle, whether preemption could make room. Forget it after the work on a node with victims
// changes.
class Preemptible {
 public:
  Preemptible(const internal::Books& books, site::State& site) : books_(books), site_(site) {}

  // If not, choose_victims() finds none.
  bool could_make_room(const JobClass& jobs, const NodeSet& usable);
  void forget() { by_attacker_.clear(); }

 private:
  // The nodes that have victims, with what would be free without those.
  struct Cleared {
    std::vector<std::pair<NodeIndex, site::Amounts>> free;
    absl::flat_hash_map<const site::Need*, NodeSet> with_room;
  };

  Cleared& cleared_for(const site::Terms& attacker);

  const internal::Books& books_;
  site::State& site_;
  absl::flat_hash_map<std::pair<const site::Qos*, std::int64_t>, Cleared> by_attacker_;  // with the tier
};

// The running jobs that must go for one of this class to fit on the `usable` nodes: the lowest first, until it fits,
// and then without those that it turns out not to need. None if that is not enough.
std::vector<Victim> choose_victims(internal::Books& books, site::State& site, const JobClass& jobs,
                                   const NodeSet& usable);

// Ends all tasks of the job, and says so in `effects`.
void preempt(internal::Books& books, const site::Rules& rules, const Victim& victim, const JobId& by, Effects& effects);

}  // namespace fairledger::slurm
