#pragma once

#include "replay/shares/share_tracker.h"
#include "replay/waits/place_holdings.h"
#include "replay/waits/reasons.h"
#include "replay/waits/recorded_site.h"

namespace fairledger::audit {

// Tells a tracker what runs in a recorded queue, and which of what waits there is demand.
class QueueDemand : public QueueObserver {
 public:
  QueueDemand(RecordedQueue& queue, ShareTracker& tracker);

  Instant pass(const Period& stretch) final;
  void note_wait(const WaitingClass& jobs, WaitId id, const Wait& wait, int sign) final;
  void note_run(const RecordedRun& run, int sign) final;
  void note_config_change() final;

  const PlaceHoldings::Held& held_on(const NodeSet& nodes) { return places_.on(nodes); }
  // How many of them are demand now.
  std::int64_t demand_of(const WaitingClass& jobs) const { return counts_.at(&jobs).wanting; }

 private:
  // What the tracker has been told of a class.
  struct Counts {
    std::int64_t wanting = 0;
    std::int64_t barred = 0;
    Name where;
  };

  // What the jobs that are demand so far would add to each limit.
  using Promised = absl::flat_hash_map<const site::Counter*, Int128>;

  void set_out(const NodeSet& out);
  void count_use(const RecordedRun& run, int sign);
  void set_demand(const WaitingClass& jobs, std::int64_t wanting);
  std::int64_t admitted(const WaitingClass& jobs, const site::JobClass& in_partition, Promised& promised) const;

  RecordedQueue& queue_;
  RecordedSite& site_;
  ShareTracker& tracker_;
  PlaceHoldings places_{site_, tracker_.by()};
  std::set<Name> partitions_;
  NodeSet out_;  // also those that are soon reserved, while no job that waits would end in time
  absl::flat_hash_map<const WaitingClass*, Counts> counts_;
  std::int64_t under_limits_ = 0;  // of the jobs that wait
};

// What the span counts as using at each instant. The record does not say when it was suspended, so that is spread
// evenly.
Resources steady_use(Resources held, const Span& span);

// The sets of nodes that bound the work of these partitions: each one's own, and the unions of those that overlap.
std::vector<NodeGroup> node_groups(RecordedSite& site, const std::set<Name>& partitions, const NodeSet& out);

}  // namespace fairledger::audit
