#include "ledger/history/cluster_config.h"

namespace fairledger {

ClusterConfig ClusterConfig::before(const std::vector<TimedEvent>& changes, Instant time) {
  ClusterConfig config;
  for (const TimedEvent& change : changes) {
    if (change.time < time) {
      config.follow(change.event);
    }
  }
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
