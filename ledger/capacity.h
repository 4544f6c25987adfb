#pragma once

#include <map>

#include "allocator/event.h"

namespace fairledger {

// The cluster's total by name, as a setting changes it.
class Capacity {
 public:
  void follow(const Event& event);
  const Resources& total() const { return total_; }
  const std::map<AgentId, Resources>& agents() const { return agents_; }

 private:
  std::map<AgentId, Resources> agents_;
  Resources total_;
};

}  // namespace fairledger
