#pragma once

#include <set>
#include "daemon/follow/kubernetes/mirror.h"
#include "ledger/history/observed_history.h"
#include "ledger/import/input/reading.h"
#include "ledger/import/kubernetes/queue_changes.h"
#include "ledger/import/kubernetes/workload_track.h"

namespace fairledger::kubernetes {

// The part of the recorder that follows Kueue's objects.
class KueueFollower {
 public:
  KueueFollower(const ObservedHistory& history, const std::vector<TimedEvent>& config_changes);

  // Each does nothing for what is not Kueue's.
  void take(const Message& message, const Moment& moment);
  void end_list(Collection collection, const Period& unseen, const std::filesystem::path& ledger);

  // Hands over what has changed.
  void flush(const Payers& payers, const Namespaces& namespaces, Findings& findings);

 private:
  void join_ledger(const std::filesystem::path& ledger);

  QueueChanges queues_;
  std::set<KueueKey> listed_;
  WorkloadTracks tracks_;
  std::set<JobId> unsaved_;
  std::set<JobId> gone_;
  bool has_joined_ledger_ = false;
  Note lost_ = lost_workloads_note();
};

}  // namespace fairledger::kubernetes
