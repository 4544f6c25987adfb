#pragma once

#include <vector>

#include "ledger/history/capacity.h"

namespace fairledger {

// Follows events, to say which policy and agents are in force. Every reader of a ledger gets them from here.
class ClusterConfig {
 public:
  ClusterConfig() = default;
  explicit ClusterConfig(PolicyDocument policy) : policy_(std::move(policy)) {}
  // After those of `changes` that came before `time`.
  static ClusterConfig before(const std::vector<TimedEvent>& changes, Instant time = never);

  // Other kinds of event change nothing.
  void follow(const Event& event);

  const PolicyDocument& policy() const { return policy_; }
  const Capacity& capacity() const { return capacity_; }

 private:
  PolicyDocument policy_;
  Capacity capacity_;
};

}  // namespace fairledger
