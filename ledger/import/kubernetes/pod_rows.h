#pragma once

#include <absl/container/node_hash_map.h>

#include "ledger/history/observed_history.h"
#include "ledger/import/kubernetes/metered_rows.h"

// Between the tracks of pods and a ledger's rows.
namespace fairledger::kubernetes {

using PodTracks = absl::node_hash_map<JobId, PodTrack>;

// Pods that are at most this much older than the first watch leave no gap before it.
constexpr Duration unnoticed_lead = std::chrono::minutes(1);

// What a ledger knows of Kubernetes's pods.
struct RecordedPods {
  RecordedPods(const ObservedHistory& history, const PodTracks& wanted, const MeterNews& news = {});

  PodTracks tracks;  // of the wanted pods, of those that the news bears on, and of all that have not ended
  std::optional<Instant> seen_until;
  std::vector<Period> watched;
};

// Joins the ledger's track into `track`. A pod that has started keeps its payer, unless `amends`.
void join_recorded(PodTrack& track, const PodTrack& recorded, bool amends);

// Gives the rows their payer, and a pin if they were bound against their constraints.
void complete_rows(PodTrack& track, const Payers& payers, const Namespaces& namespaces, const ClusterRecord& cluster);

// Rows of no length, to take the place of the journaled ones that `rows` no longer has.
std::vector<ObservedJob> withdrawn_rows(const std::vector<ObservedJob>& rows, const PodTrack& track);

// It counts none yet.
Note lost_pods_note();
void count_pod(Note& note, const PodTrack& track);

}  // namespace fairledger::kubernetes
