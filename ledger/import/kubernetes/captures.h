#pragma once

#include <deque>

#include "ledger/import/input/reading.h"
#include "ledger/import/kubernetes/pod_rows.h"
#include "ledger/import/kubernetes/workload_track.h"

namespace fairledger {
struct ImportOptions;
}

namespace fairledger::kubernetes {

// `kubectl get` shows one namespace or all.
class Scope {
 public:
  void add(const NamespaceId& space) {
    has_several_ |= !one_.empty() && one_ != space;
    one_ = space;
  }
  bool has(const NamespaceId& space) const { return has_several_ || space == one_; }
  NamespaceId only() const { return has_several_ ? NamespaceId() : one_; }

 private:
  NamespaceId one_;
  bool has_several_ = false;
};

// One list, or one watch.
struct Capture {
  void take(const Message& message);
  void add_page(Capture page);
  bool empty() const { return pods.empty() && nodes.empty() && quotas.empty() && workloads.empty() && queues.empty(); }

  // Whether it shows every object of its kind that there was when it began.
  bool is_complete() const { return (is_list && !awaits_page) || (is_watch && opens_with_old_objects); }
  // A list is dated by its latest object.
  Instant begin() const { return is_watch ? first_look : clock; }

  bool is_list = false;
  bool is_watch = false;
  bool is_paged = false;
  bool awaits_page = false;
  std::string version;  // which the pages of a list share
  bool opens_with_old_objects = false;
  bool is_in_opening = true;
  bool is_stamped = false;
  Instant first_look;
  Instant clock;

  PodTracks pods;
  std::vector<std::pair<Node, Moment>> nodes;
  std::vector<std::pair<Quota, Moment>> quotas;
  WorkloadTracks workloads;
  std::vector<std::pair<QueueSettings, Moment>> queues;

 private:
  void keep(const Message& message, const Moment& moment);
};

// The files of one import. They become rows only at its end, since each may bear on the others and on the ledger.
struct Captures {
  explicit Captures(PayerRule chosen) : rule(std::move(chosen)) {}

  // Hands on the rows, and leaves the changes of nodes and limits, the gaps and the notes in `findings`.
  void settle(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes,
              const ImportOptions& options, Findings& findings, const JobSink& sink);

  // That for Kueue's objects.
  void settle_kueue(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes,
                    const ImportOptions& options, Findings& findings);

  PayerRule rule;
  Payers payers{rule};
  Namespaces namespaces;
  std::vector<std::pair<DeviceSlice, Moment>> slices;
  std::vector<DeviceClaim> claims;
  std::deque<Capture> all;
};

}  // namespace fairledger::kubernetes
