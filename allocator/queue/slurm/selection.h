#pragma once

#include <absl/functional/function_ref.h>

#include "allocator/queue/slurm/waiting_jobs.h"

// Placing: on which nodes a job goes, as Slurm's select/cons_tres chooses them.
namespace fairledger::slurm {

struct NodeShare {
  NodeIndex node;
  TaskCount tasks;
};
using Selection = absl::InlinedVector<NodeShare, 4>;  // in the order of the nodes' names

// Each of the nodes has room for the jobs' need, and together they suffice for the shape.
Selection select_nodes(const internal::Cluster& cluster, site::State& site, const JobClass& jobs,
                       const site::Shape& shape, const NodeSet& with_room,
                       absl::FunctionRef<const site::Amounts&(NodeIndex)> free_on);

inline NodeSet nodes_of(const Selection& selection) {
  NodeSet nodes;
  std::ranges::for_each(selection, [&](const NodeShare& part) { nodes.set(part.node); });
  return nodes;
}

}  // namespace fairledger::slurm
