#pragma once

#include "allocator/queue/slurm/selection.h"

#include <optional>
#include <vector>

// Planning: when a waiting job could start, and which nodes are kept for it until then.
namespace fairledger::slurm {

// The whole nodes that one backfill pass has promised, over time.
class NodePlan {
 public:
  struct Outlook {
    NodeSet unplanned;        // for all of the period
    Instant release = never;  // the first end of a plan that frees one of the others
  };

  NodePlan(Instant from, Instant to) : slices_{{from}}, end_(to) {}

  // Those of the nodes that have no plan from `from` up to and including `to`.
  NodeSet unplanned(NodeSet nodes, Instant from, Instant to) const;
  // As in Slurm, it looks for a release only one step further than `to`.
  Outlook outlook(const NodeSet& nodes, Instant from, Instant to) const;
  bool overlaps(const NodeSet& nodes, Instant from, Instant to) const;
  void add(const NodeSet& nodes, Instant from, Instant to);
  Instant end() const { return end_; }

 private:
  struct Slice {
    Instant from;
    NodeSet planned;
  };

  Instant end_of(std::size_t slice) const { return slice + 1 < slices_.size() ? slices_[slice + 1].from : end_; }
  std::size_t first_ending_after(Instant time) const;
  void split_at(Instant time);

  std::vector<Slice> slices_;  // neighbours differ
  Instant end_;
};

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
