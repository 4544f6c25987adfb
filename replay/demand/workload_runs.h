#pragma once

#include <absl/container/flat_hash_map.h>
#include <deque>
#include "allocator/site/kueue/request.h"
#include "ledger/history/observed_history.h"

namespace fairledger {

// One attempt of a Workload, with what its pods did.
struct WorkloadRun {
  // Of the first pods of its main set, the one that waited longest. Null if it has no pods.
  const ObservedJob* last_pod() const;
  // From when that started until all had ended, which may be `never`. Without any pods, from its admission.
  std::optional<Period> period() const;
  // It was evicted, and did not succeed in that very moment.
  bool has_lost_its_work() const {
    return attempt->reserved && attempt->evicted &&
           (attempt != &workload->attempts.back() || workload->state.text() != "SUCCEEDED");
  }
  // What its pods used until then. Without any, what it asked for.
  ResourceTime used(Instant record_end) const;

  const ObservedWorkload* workload = nullptr;
  const ObservedWorkload::Attempt* attempt = nullptr;
  Instant end;  // of the attempt
  std::vector<ObservedJob> pods;
};

// Finds each pod's Workload. A Workload is then the job that waits, and its pods are what ran.
class WorkloadRuns {
 public:
  using Runs = std::vector<WorkloadRun>;

  explicit WorkloadRuns(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes = {});

  // Returns whether the pod is a Workload's, and then keeps it.
  bool take(const ObservedJob& job);
  // The pods that start after a period bear on the waits in it.
  Period rows_for(const Period& period) const { return workloads_.empty() ? period : Period{period.from}; }

  // For each Workload, by its creation.
  const std::deque<Runs>& all() const { return runs_; }
  // Null if the ledger lacks it.
  const ObservedWorkload* with_uid(const JobId& uid) const;
  // As a gang of its main pod set.
  JobSubmitted declared(const Runs& runs);
  // What of Kueue's the record lacks.
  Notes caveats() const;

 private:
  Name queue_of(const ObservedWorkload& workload) const;

  std::vector<ObservedWorkload> workloads_;
  std::deque<Runs> runs_;
  std::shared_ptr<const kueue::Rules> rules_;                     // the last; null if there are none
  absl::flat_hash_map<std::string, std::vector<Runs*>> by_name_;  // their own, and their owners'
  absl::flat_hash_map<JobId, const ObservedWorkload*> by_uid_;
  std::map<Name, Name> admitted_by_;  // for each LocalQueue
  absl::flat_hash_map<kueue::RequestKey, std::shared_ptr<const PodTerms>> terms_;
  Note unseen_;
};

}  // namespace fairledger
