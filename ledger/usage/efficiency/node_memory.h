#pragma once

#include <absl/container/flat_hash_map.h>
#include <optional>
#include <string>
#include "ledger/history/observed_history.h"

namespace fairledger {

// How much memory comes with the cpus and GPUs of each node. A job that holds no more than comes with its own keeps
// nobody from the rest of the node.
class NodeMemory {
 public:
  struct Rate {
    double for_each_cpu = 0;
    double for_each_gpu = 0;
  };

  explicit NodeMemory(const ObservedHistory& history);

  bool knows_nothing() const { return nodes_.empty(); }
  // The mean of a list of nodes, or else of the agent. Nothing if one of them is unknown.
  std::optional<Rate> rate_of(std::string_view list, const Name& agent);

 private:
  absl::flat_hash_map<AgentId, Resources> nodes_;  // each at its largest, since less is a reservation or a fault
  absl::flat_hash_map<std::string, std::optional<Rate>> lists_;
};

}  // namespace fairledger
