#pragma once

#include <optional>

#include "allocator/queue/slurm/selection.h"

namespace fairledger::slurm {

struct Forecast {
  Instant start;
  NodeSet nodes;
};

// When and where a job of this class would fit on the `usable` nodes, if running work lasts to its time limits.
// As in Slurm, that work is taken away in ever longer batches, so the start may be later than it need be.
// Nothing if that is after `latest`.
std::optional<Forecast> forecast_start(const internal::Cluster& cluster, site::State& site, const JobClass& jobs,
                                       const NodeSet& usable, Instant now, Instant latest);

}  // namespace fairledger::slurm
