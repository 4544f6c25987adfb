#pragma once

#include <set>
#include <string>

#include "allocator/policy.h"

namespace fairledger::slurm {

// A setting that bears on scheduling, and is not modelled.
struct Unmodelled {
  std::string name;     // "GrpWall", or for one word of a list "PriorityFlags=incr_only"
  std::string setting;  // in full, with its place and value

  friend auto operator<=>(const Unmodelled&, const Unmodelled&) = default;
};

// Those under the policy's `slurm`. What is at Slurm's default is left out.
std::set<Unmodelled> unmodelled_settings(const PolicyDocument& policy);

}  // namespace fairledger::slurm
