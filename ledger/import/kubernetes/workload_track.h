#pragma once

#include <absl/container/node_hash_map.h>
#include "ledger/import/kubernetes/objects/moment.h"
#include "ledger/import/kubernetes/payers.h"
#include "ledger/records/note.h"

namespace fairledger::kubernetes {

// One Workload's life. Its conditions keep only their last change, so this keeps those that it has seen.
struct WorkloadTrack {
  // Returns whether that is news.
  bool see(const Workload& workload, const Moment& moment);
  // It was gone when next looked for, so it ends where it was last seen, and is counted in the note.
  void lose(Note& note);
  // Takes in what another source says of it.
  void join(WorkloadTrack other);
  // The ledger's, whose payer stays unless `amends`.
  void join_recorded(const ObservedWorkload& recorded, bool amends);
  // With its role and its user.
  const ObservedWorkload& completed(const Payers& payers, const Namespaces& namespaces);

  ObservedWorkload row;
  PayerWords payer;  // until it has been given those
};

using WorkloadTracks = absl::node_hash_map<JobId, WorkloadTrack>;

Note lost_workloads_note();

}  // namespace fairledger::kubernetes
