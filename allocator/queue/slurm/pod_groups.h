#pragma once

#include "allocator/queue/slurm/starter.h"

namespace fairledger::slurm {

// Starts the pods of a group together or not at all, and with no preemption. It lasts for one cycle.
class PodGroups {
 public:
  using UsableBy = absl::FunctionRef<NodeSet(const ClassQueue&)>;

  explicit PodGroups(Starter& starter) : starter_(starter), books_(starter.books) {}

  // The stage before the main pass. A pod with a first claim that does not fit keeps its nodes from all others.
  void start_first_claims();
  // With its group, if it has one. A group is tried once in a stage.
  Starter::Attempt try_to_start(const Turn& turn, UsableBy usable_by, Stage stage);
  // Whether the job may keep others from the nodes that it waits for. A group that can never start may not.
  bool may_close_nodes(const Turn& turn) const;

 private:
  Starter::Attempt try_all_members(internal::Job& job, UsableBy usable_by, Stage stage);

  Starter& starter_;
  internal::Books& books_;
  absl::flat_hash_set<std::pair<const internal::JobQueue*, Stage>> tried_;
};

}  // namespace fairledger::slurm
