#pragma once

#include "replay/simulation/outcome.h"

namespace fairledger {

// The record, or a simulation of it.
struct Side {
  explicit Side(const Demand& recorded) : demand(recorded), config_changes(recorded.config_changes) {}
  explicit Side(const Simulation& simulated)
      : demand(*simulated.demand), config_changes(simulated.config_changes), simulation(&simulated) {}

  const JobResult& result(JobIndex index) const {
    return simulation == nullptr ? demand.jobs[index].recorded : simulation->results[index];
  }
  // When a preemption ended it, or else `never`.
  Instant preemption_of(const OngoingTask& ongoing) const;

  const Demand& demand;
  const std::vector<TimedEvent>& config_changes;
  const Simulation* simulation = nullptr;
};

// Sets `busy` and `available`. For a period that has a start, they are as in a report of that period, but lost work
// counts only up to the baseline's. Otherwise they reach from the first arrival to the last end, without lost work.
void add_utilization(Outcomes& outcomes, const Side& side, const Simulation* baseline);

// The rows that a job is in. `partition` is where it ran.
template <class Rows, class Visit>
void for_each_row(Rows& rows, const Tenant& tenant, const Name& partition, const Name& qos, Visit visit) {
  for (auto* row :
       {&rows.all, &rows.roles[tenant.role], &rows.users[tenant.user],
        partition.empty() ? nullptr : &rows.partitions[partition], qos.empty() ? nullptr : &rows.qos[qos]}) {
    if (row != nullptr) {
      visit(*row);
    }
  }
}

}  // namespace fairledger
