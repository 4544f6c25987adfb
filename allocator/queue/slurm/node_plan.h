#pragma once

#include <span>
#include <vector>

#include "allocator/site/rules/node_set.h"
#include "allocator/time.h"

namespace fairledger::slurm {

// The whole nodes that one backfill pass has promised, over time.
class NodePlan {
 public:
  // Each set that it is given lies within `all`.
  NodePlan(Instant from, Instant to, const site::NodeSet& all)
      : width_(all.words().size()), starts_{from}, planned_(width_), end_(to) {}

  // Those of the nodes that have no plan from `from` up to and including `to`.
  site::NodeSet unplanned(site::NodeSet nodes, Instant from, Instant to) const;
  // The first end of a plan, from `from` on, that frees one of the nodes. As in Slurm, it looks only one step further
  // than `to`.
  Instant release(const site::NodeSet& nodes, Instant from, Instant to) const;
  bool overlaps(const site::NodeSet& nodes, Instant from, Instant to) const;
  void add(const site::NodeSet& nodes, Instant from, Instant to);
  Instant end() const { return end_; }

 private:
  using Word = std::uint64_t;

  std::span<const Word> planned_in(std::size_t slice) const {
    return std::span(planned_).subspan(slice * width_, width_);
  }
  std::span<Word> planned_in(std::size_t slice) { return std::span(planned_).subspan(slice * width_, width_); }
  std::size_t first_ending_after(Instant time) const;
  std::size_t split_at(Instant time);

  // Slices of time, of which neighbours differ. A pass reads them many times, so their sets lie side by side.
  std::size_t width_;
  std::vector<Instant> starts_;
  std::vector<Word> planned_;
  Instant end_;
};

}  // namespace fairledger::slurm
