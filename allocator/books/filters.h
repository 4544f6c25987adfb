#pragma once

#include <absl/container/btree_map.h>

#include "allocator/books/cluster.h"

namespace fairledger::internal {

// What recipients have refused, agent by agent, and until when. The end of a filter wakes its agent.
class Filters {
 public:
  explicit Filters(Cluster& cluster) : cluster_(cluster) {}

  void add(Recipient& recipient, Agent& agent, Resources refused, Instant expires);
  void expire(Instant now);
  void drop(Recipient& recipient);
  void drop(Recipient& recipient, Agent& agent);
  Instant next_expiry() const { return by_expiry_.empty() ? never : by_expiry_.begin()->first.first; }

  // Whether one of its filters there has at least `candidate` of every kind.
  static bool cover(const Recipient& recipient, Agent& agent, const Resources& candidate);
  // By name, the largest of its filters there.
  static Resources refused(const Recipient& recipient, Agent& agent);

 private:
  Cluster& cluster_;
  absl::btree_map<std::pair<Instant, std::uint64_t>, std::pair<Recipient*, Agent*>> by_expiry_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace fairledger::internal
