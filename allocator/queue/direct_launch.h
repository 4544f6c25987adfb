#pragma once

#include <absl/functional/function_ref.h>

#include "allocator/allocator.h"
#include "allocator/books/scheduler.h"

namespace fairledger::internal {

// For simulations in task mode, whose frameworks accept each offer as it was cut. A cycle decides as ever, but starts
// each job in one step, over runs of like agents, and makes no offers. A TaskEnded ends what it started.
//
// Once a job has waited in such a cycle, the agents and the levels must not change, and the allocator has no state().
class DirectLaunch {
 public:
  // The agents must also have nothing reserved or revocable.
  static bool suits(const Policy& policy);
  // `start` hears of each job that starts, with the number of its tasks, and gives them their id.
  static void cycle(Allocator& allocator, Instant time, absl::FunctionRef<TaskId(const JobId&, TaskCount)> start);
  // The same under Slurm's or Kueue's scheduler, which suit any policy and agents. Returns what it preempted.
  static Effects cycle_by_launcher(Allocator& allocator, Instant time, Launcher launcher);
};

}  // namespace fairledger::internal
