#pragma once

#include "replay/shares/share_tracker.h"
#include "replay/waits/place_holdings.h"
#include "replay/waits/quota_demand.h"
#include "replay/waits/recorded_queue.h"
#include "replay/waits/recorded_site.h"

namespace fairledger::audit {

// Tells a tracker what runs in a recorded queue, and which of what waits there is demand.
class QueueDemand : public QueueObserver {
 public:
  QueueDemand(RecordedQueue& queue, ShareTracker& tracker);

  void review(Reasons& reasons) final;
  void pass(const Period& stretch) final { tracker_.advance(stretch.to); }
  void note_wait(const WaitingClass& jobs, WaitId id, const Wait& wait, int sign) final;
  void note_run(const RecordedRun& run, int sign) final;
  void note_config_change() final;

  // Null unless Kueue is the scheduler.
  const QuotaDemand* by_quota() const { return by_quota_.get(); }
  const PlaceHoldings::Held& held_on(const NodeSet& nodes) { return places_.on(nodes); }
  // Those of the party that are demand now, with their number. In no order.
  void for_each_demand(const Party& party, absl::FunctionRef<void(const WaitingClass&, std::int64_t)> visit) const;

 private:
  // Of a class that is demand while there are outages: its nodes that are open, and the others.
  using Reach = std::pair<NodeSet, NodeSet>;
  using Reaches = absl::node_hash_map<Reach, std::int64_t>;

  // What the tracker has been told of a class.
  struct Counts {
    Party* party = nullptr;
    Name where;
    std::int64_t wanting = 0;
    std::int64_t barred = 0;
    Reaches::value_type* reach = nullptr;
  };

  // What the jobs that are demand so far would add to each limit.
  using Promised = absl::flat_hash_map<const site::Counter*, Int128>;

  bool is_by_quota(const JobSpec& spec) const { return by_quota_ != nullptr && spec.is_kueues(); }
  void set_out(const NodeSet& out);
  void count_use(const RecordedRun& run, int sign);
  Counts& counts_of(const WaitingClass& jobs);
  void set_demand(const WaitingClass& jobs, Counts& counts, std::int64_t wanting);
  void set_reach(Counts& counts, std::optional<Reach> reach);
  void review(const WaitingClass& jobs, Reasons& reasons, Promised& promised);
  Party& party_of(const UserId& user, const JobSpec& spec);
  std::int64_t admitted(const WaitingClass& jobs, const site::JobClass& in_partition, Promised& promised) const;

  RecordedQueue& queue_;
  RecordedSite& site_;
  ShareTracker& tracker_;
  PlaceHoldings places_{site_, [this](const RecordedRun& run) { return party_of(run.user, *run.row->spec).index; }};
  std::unique_ptr<QuotaDemand> by_quota_;
  std::set<Name> partitions_;
  NodeSet out_;  // also those that are soon reserved, while no job that waits would end in time
  absl::flat_hash_map<const WaitingClass*, Counts> counts_;
  std::vector<absl::flat_hash_set<const WaitingClass*>> by_party_;
  Reaches reaches_;  // with the number of classes
  bool have_reaches_changed_ = false;
  absl::flat_hash_set<const WaitingClass*> with_fewer_rivals_;  // under a limit, since the last review
};

// What the span counts as using at each instant. The record does not say when it was suspended, so that is spread
// evenly.
Resources steady_use(Resources held, const Span& span);

// The sets of nodes that bound the work of these partitions: each one's own, and the unions of those that overlap.
std::vector<NodeGroup> node_groups(RecordedSite& site, const std::set<Name>& partitions, const NodeSet& out);

}  // namespace fairledger::audit
