#pragma once

#include "ledger/usage/resource_time.h"
#include "replay/audit/waits/recorded_nodes.h"

namespace fairledger::audit {

// What each run holds of one resource, over the stretches that are counted for its nodes. Time is summed by node, and
// a run reads those sums at its start and end, so that counting a stretch does not visit every run.
class HoldingTime {
 public:
  HoldingTime(RecordedNodes& nodes, Kind resource) : nodes_(nodes), resource_(std::move(resource)) {}

  // A run whose place is unknown counts whole, if its partition has some of these nodes.
  void count(const NodeSet& nodes, Duration length);

  // A run that is older than the first count needs no start.
  void start(const RecordedNodes::Run& run);
  AmountTime end(const RecordedNodes::Run& run);

 private:
  AmountTime reading(const RecordedNodes::Run& run) const;

  RecordedNodes& nodes_;
  Kind resource_;
  std::vector<Duration> by_node_ = std::vector<Duration>(nodes_.ever());
  std::map<Name, Duration> by_partition_;
  absl::flat_hash_map<const RecordedJob*, AmountTime> at_start_;
};

}  // namespace fairledger::audit
