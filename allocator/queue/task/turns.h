#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "allocator/books/share_tree.h"

namespace fairledger::internal {

// A leaf that takes the same at each of its turns.
struct Taker {
  const ShareLeaf* leaf;
  Resources each;  // by name
  TaskCount most;  // turns
};

// How many of the next turns fall to each taker, worked out without taking them one by one. They end before one would
// fall to another leaf or go beyond a taker's most, and before `allows` turns false, which must then stay so.
std::vector<TaskCount> next_turns(const ShareTree& tree, const Resources& cluster_size,
                                  const std::vector<Taker>& takers,
                                  absl::FunctionRef<bool(const std::vector<TaskCount>&)> allows);

}  // namespace fairledger::internal
