#pragma once

#include <vector>

#include "allocator/queue/slurm/nodes.h"

// Placing: on which nodes a job goes, as Slurm's select/cons_tres chooses them.
namespace fairledger::slurm {

struct Shape {
  // What each of its nodes must have room for.
  Resources on_each_node() const { return of_task * (nodes == 0 ? 1 : (tasks + nodes - 1) / nodes); }

  Resources of_task;
  TaskCount tasks = 1;
  TaskCount nodes = 0;  // over which the tasks are spread evenly; 0 is as many as they need
  bool prefers_least_loaded = false;
};

// A node that has room for Shape::on_each_node().
struct Room {
  NodeIndex node;
  const Resources* free;
};

struct NodeShare {
  NodeIndex node;
  TaskCount tasks;
};
using Selection = std::vector<NodeShare>;

// Whether the job fits on these nodes, each of which has room. `free_on(node)` says how much.
template <class FreeOn>
bool suffices(const Shape& shape, const NodeSet& with_room, FreeOn free_on) {
  if (shape.nodes > 0) {
    return shape.nodes == 1 ? !with_room.empty() : with_room.size() >= shape.nodes;
  }
  TaskCount missing = shape.tasks;
  return with_room.any_of([&](NodeIndex node) {
    missing -= std::min(missing, free_on(node).count_of(shape.of_task));
    return missing == 0;
  });
}

// The rooms are in the order of their nodes, and suffice.
Selection select_nodes(const Nodes& nodes, const Shape& shape, const std::vector<Room>& rooms);

}  // namespace fairledger::slurm
