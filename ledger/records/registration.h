#pragma once

#include <string>

#include "allocator/resources.h"
#include "ledger/period.h"

namespace fairledger {

// One of Slurm's "Cluster Registered TRES" events: a time in which the cluster stayed the same.
struct Registration {
  Period period;      // it ends `never` while it lasts
  std::string nodes;  // as Slurm lists them. This and the next are empty if the dump lacks their column
  Resources total;    // cpus, mem and gpus

  friend bool operator==(const Registration&, const Registration&) = default;
};

}  // namespace fairledger
