#pragma once

#include <vector>

#include "ledger/import/kubernetes/metering/meter.h"
#include "ledger/import/kubernetes/objects/moment.h"
#include "ledger/import/kubernetes/objects/objects.h"
#include "ledger/records/observed_job.h"

namespace fairledger::kubernetes {

// One pod's life as rows: one for each size that it has requested.
struct PodTrack {
  static PodTrack first_seen(const Pod& pod, const Moment& moment);

  // Returns whether the rows have changed.
  bool see(const Pod& pod, const Moment& moment);
  // It was gone when next looked for, so it ends where it was last seen.
  void lose();
  // Takes in what another source says of the same pod. The order of the two matters only where they tie.
  void join(PodTrack other);

  bool has_started() const { return rows.front().start.has_value(); }
  bool has_ended() const { return rows.back().end.has_value(); }
  bool is_lost() const;
  bool has_real_end() const { return has_ended() && !is_lost(); }
  NamespaceId space() const;

  std::vector<ObservedJob> rows;
  Instant seen;
  PayerWords payer;  // until its rows have been given a role and a user

  // What the ledger has of it.
  std::vector<ObservedJob> journaled;
  HeldOverTime claimed;
  Instant claimed_until;

 private:
  void start(const Pod& pod, Instant time);
  void resize(const Resources& size, Instant time);
  void end(Instant time, Name state);
  void reopen();
  void extend_by(const PodTrack& later);
};

// Ends the last row, and goes on in another.
void split_last(std::vector<ObservedJob>& rows, Instant time, Name state);

// For a pod that is over.
Name final_state_of(const Pod& pod);
Instant end_of(const Pod& pod, const Moment& moment, bool was_running);

// The constraints of a pod that is bound to the node whatever its labels and taints are. It keeps its ports.
NodeConstraints pinned_to(const AgentId& node, const NodeConstraints& own);

}  // namespace fairledger::kubernetes
