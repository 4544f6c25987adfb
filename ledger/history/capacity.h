#pragma once

#include <map>

#include "allocator/event.h"

namespace fairledger {

// Follows the events about agents, to say what the cluster has. Refuses a total above Amount::max().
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
