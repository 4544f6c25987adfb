#include "ledger/history/cluster_config.h"

namespace fairledger {

ClusterConfig ClusterConfig::before(const std::vector<TimedEvent>& changes, Instant time) {
  ClusterConfig config;
  std::vector<PolicyDocument> patches;  // together, since a site's policy is slow to parse
  for (const auto& [at, event] : changes) {
    if (const auto* const changed = std::get_if<PolicyChanged>(&event); changed != nullptr && at < time) {
      patches.push_back(changed->patch);
    } else if (at < time) {
      config.follow(event);
    }
  }
  config.policy_ = config.policy_.patched_in_turn(patches);
  return config;
}

void ClusterConfig::follow(const Event& event) {
  if (const auto* const changed = std::get_if<PolicyChanged>(&event)) {
    policy_ = policy_.patched(changed->patch);
  } else {
    capacity_.follow(event);
  }
}

}  // namespace fairledger
