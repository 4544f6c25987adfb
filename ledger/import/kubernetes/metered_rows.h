#pragma once

#include "ledger/import/kubernetes/cluster_record.h"
#include "ledger/import/kubernetes/pod_track.h"

// A track has what a pod requested. A ledger's rows have what it pays for, and keep the request beside that, so that
// they can be metered again when more is known of the node.
namespace fairledger::kubernetes {

// Call it for all pods that have changed, before any of them is metered.
void note_run(const PodTrack& track, Claims& claims);
// There is a further row wherever what the pod pays for changes.
std::vector<ObservedJob> metered_rows(const PodTrack& track, const ClusterRecord& cluster);
// `rows` are a ledger's, which was up to date at `seen`.
PodTrack track_of(std::vector<ObservedJob> rows, Instant seen);

}  // namespace fairledger::kubernetes
