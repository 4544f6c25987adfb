#pragma once

#include "replay/audit/feeds/place_holdings.h"
#include "replay/audit/share_tracker.h"
#include "replay/audit/waits/reasons.h"

namespace fairledger::audit {

// Tells a tracker what runs in a recorded queue, and which of what waits there is demand.
class QueueDemand {
 public:
  QueueDemand(const QueueRecord& record, ShareTracker& tracker);

  // To the end of the record's period, or of the tracker's if that is sooner.
  void play(const Progress& progress);
  // Takes all that it has told the tracker of back, so that another record can go on from here.
  void withdraw();

  RecordedQueue& queue() { return queue_; }
  const PlaceHoldings::Held& held_on(const NodeSet& nodes) { return places_.on(nodes); }
  // How many of them are demand now.
  std::int64_t demand_of(const LikeJobs& likes) const { return counts_.at(&likes).wanting; }

 private:
  struct Counts {
    std::int64_t wanting = 0;
    std::int64_t barred = 0;
    bool can_ever_start = false;
  };
  // What the jobs that are demand so far would add to a limit.
  using Promised = absl::flat_hash_map<std::pair<const slurm::Counter*, const slurm::Limit*>, Int128>;

  void take_config();
  void set_capacity();
  void set_out(const NodeSet& out);
  void close_nodes(const NodeSet& closed);
  void note_run(const RecordedNodes::Run& run, int sign);
  void count_use(const RecordedNodes::Run& run, int sign);
  void note_waiting(const LikeJobs& likes, int sign);
  void set_demand(const LikeJobs& likes, Counts& counts, std::int64_t wanting);
  std::int64_t admitted(const LikeJobs& likes, Promised& promised) const;
  Instant pass(const Period& stretch);

  RecordedQueue queue_;
  ShareTracker& tracker_;
  PlaceHoldings places_{queue_.nodes(), tracker_.by()};
  std::set<Name> partitions_;
  NodeSet out_ = queue_.nodes().none();  // also those that are soon reserved, while no job that waits would end in time
  absl::flat_hash_map<const LikeJobs*, Counts> counts_;
  std::int64_t under_limits_ = 0;  // of the jobs that wait
};

// What the job counts as using at each instant of its run. The record does not say when it was suspended, so that is
// spread evenly.
Resources steady_use(const RecordedJob& job);

}  // namespace fairledger::audit
