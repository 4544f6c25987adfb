#pragma once

#include <vector>

#include "ledger/history/cluster_config.h"

namespace fairledger {

// What is changed about a history.
struct Scenario {
  std::vector<PolicyDocument> overrides;  // patches that hold over every recorded policy
  std::vector<AgentAdded> cluster;        // if not empty, instead of the recorded agents
  bool split_gangs = false;
  std::uint64_t nudge = 0;  // if not 0, the seed by which every arrival is put off by up to a second
};

// Holds `overrides` over a recorded policy as that changes.
class PolicyOverlay {
 public:
  explicit PolicyOverlay(std::vector<PolicyDocument> overrides) : overrides_(std::move(overrides)) {}

  // The change to make instead of the recorded one. With an empty patch, the one that sets the overrides alone.
  PolicyChanged instead_of(const PolicyChanged& recorded);

 private:
  std::vector<PolicyDocument> overrides_;
  ClusterConfig recorded_;
  PolicyDocument in_force_;
};

// The changes of policy and agents that hold under the scenario, in place of the recorded ones.
std::vector<TimedEvent> config_changes_under(const std::vector<TimedEvent>& recorded, const Scenario& scenario);

}  // namespace fairledger
