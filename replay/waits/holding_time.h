#pragma once

#include "ledger/resource_time.h"
#include "replay/waits/recorded_site.h"

namespace fairledger::audit {

// What each run holds of one resource, over the stretches that are counted for its nodes. Time is summed by node, and
// a run reads those sums at its start and end, so that counting a stretch does not visit every run.
class HoldingTime {
 public:
  HoldingTime(RecordedSite& site, Kind resource) : site_(site), resource_(std::move(resource)) {}

  // A run whose place is unknown counts whole, if its partition has some of these nodes.
  void count(const NodeSet& nodes, Duration length);

  // A run that is older than the first count needs no start.
  void start(const RecordedRun& run);
  AmountTime end(const RecordedRun& run);

 private:
  AmountTime reading(const RecordedRun& run) const;

  RecordedSite& site_;
  Kind resource_;
  std::vector<Duration> by_node_;
  std::map<Name, Duration> by_partition_;
  absl::flat_hash_map<const RecordedRun*, AmountTime> at_start_;
};

}  // namespace fairledger::audit
