#include "allocator/queue/slurm/node_plan.h"

namespace fairledger::slurm {
namespace {

// Follows some nodes as their work ends.
class Emptying {
 public:
  Emptying(site::Nodes& nodes, const JobClass& jobs, const NodeSet& usable)
      : nodes_(nodes), jobs_(jobs), usable_(usable), with_room_(nodes.with_room_for(*jobs.need) & usable) {}

  bool is_enough() const { return suffices(jobs_, with_room_, std::bind_front(&Emptying::free_on, this)); }

  // Ends all that is due by then. Returns the next end after it.
  Instant advance_to(Instant time) {
    if (!next_) {
      next_ = nodes_.all_steps().begin();
      end_ = nodes_.all_steps().end();
    }
    until_ = time;
    for (auto& step = *next_; step != end_; ++step) {
      const auto [end, node] = step->first;
      if (!usable_.contains(node)) {
        continue;
      }
      if (end > time) {
        return end;
      }
      last_end_ = end;
      if (!with_room_.contains(node) && jobs_.need->fits_in(*step->second)) {
        with_room_.set(node);
      }
    }
    return never;
  }

  Instant last_end() const { return last_end_; }
  NodeSet chosen_nodes(const internal::Cluster& cluster, site::State& site) const {
    return nodes_of(
        select_nodes(cluster, site, jobs_, jobs_.shape, with_room_, std::bind_front(&Emptying::free_on, this)));
  }

 private:
  const site::Amounts& free_on(NodeIndex node) const {
    return until_ == Instant::min() ? nodes_[node].free : nodes_.free_by(node, until_);
  }

  site::Nodes& nodes_;
  const JobClass& jobs_;
  const NodeSet& usable_;
  NodeSet with_room_;
  std::optional<site::Nodes::Steps::const_iterator> next_;
  site::Nodes::Steps::const_iterator end_;
  Instant until_ = Instant::min();
  Instant last_end_ = Instant::min();
};

}  // namespace

std::size_t NodePlan::first_ending_after(Instant time) const {
  if (time >= end_) {
    return slices_.size();
  }
  const auto later = std::ranges::upper_bound(slices_, time, {}, &Slice::from);
  return static_cast<std::size_t>(std::max<std::ptrdiff_t>(later - slices_.begin() - 1, 0));
}

NodeSet NodePlan::unplanned(NodeSet nodes, Instant from, Instant to) const {
  for (std::size_t slice = first_ending_after(from); slice < slices_.size() && slices_[slice].from <= to; ++slice) {
    nodes -= slices_[slice].planned;
  }
  return nodes;
}

NodePlan::Outlook NodePlan::outlook(const NodeSet& nodes, Instant from, Instant to) const {
  Outlook outlook{nodes};
  for (std::size_t slice = first_ending_after(from); slice < slices_.size(); ++slice) {
    const bool is_within = slices_[slice].from <= to;
    if (outlook.release == never && slice + 1 < slices_.size()) {
      const NodeSet so_far = outlook.unplanned - slices_[slice].planned;
      outlook.release = (nodes - slices_[slice + 1].planned - so_far).empty() ? never : end_of(slice);
    }
    if (!is_within) {
      break;
    }
    outlook.unplanned -= slices_[slice].planned;
  }
  return outlook;
}

bool NodePlan::overlaps(const NodeSet& nodes, Instant from, Instant to) const {
  for (std::size_t slice = first_ending_after(from); slice < slices_.size() && slices_[slice].from < to; ++slice) {
    if (slices_[slice].planned.meets(nodes)) {
      return true;
    }
  }
  return false;
}

void NodePlan::split_at(Instant time) {
  if (const std::size_t slice = first_ending_after(time); slice < slices_.size() && slices_[slice].from < time) {
    slices_.insert(slices_.begin() + static_cast<std::ptrdiff_t>(slice) + 1, {time, slices_[slice].planned});
  }
}

void NodePlan::add(const NodeSet& nodes, Instant from, Instant to) {
  split_at(from);
  split_at(to);
  const std::size_t first = first_ending_after(from);
  std::size_t last = first;
  for (; last < slices_.size() && slices_[last].from < to; ++last) {
    slices_[last].planned |= nodes;
  }
  const auto at = [&](std::size_t slice) {
    return slices_.begin() + static_cast<std::ptrdiff_t>(std::min(slice, slices_.size()));
  };
  const auto repeats = std::ranges::unique(at(std::max<std::size_t>(first, 1) - 1), at(last + 1), {}, &Slice::planned);
  slices_.erase(repeats.begin(), repeats.end());
}

std::optional<Forecast> forecast_start(const internal::Cluster& cluster, site::State& site, const JobClass& jobs,
                                       const NodeSet& usable, Instant now, Instant latest) {
  site::Nodes& nodes = site.nodes();
  if (!site.fits_when_empty(jobs, usable)) {
    return std::nullopt;
  }
  constexpr Duration first_batch = std::chrono::seconds(30);
  // Work that is past its limit is taken to end at any moment.
  const Instant soon = now + std::chrono::seconds(1);
  Emptying emptying(nodes, jobs, usable);
  if (emptying.is_enough()) {
    return Forecast{now, emptying.chosen_nodes(cluster, site)};
  }
  Instant next = usable.empty() ? never : emptying.advance_to(Instant::min());
  const Instant base = next == never ? never : site::rounded_down(std::max(next, soon), first_batch) + first_batch;
  for (Duration batch = first_batch; next != never;) {
    const bool has_its_own = next <= base + batch;
    next = emptying.advance_to(std::max(next, base + batch));
    // Slurm sees that a batch is over only by the end that follows one on these nodes.
    if (has_its_own && next != never && nodes.next_end_after(emptying.last_end()) <= base + batch) {
      next = emptying.advance_to(next);
    }
    if (std::max(emptying.last_end(), soon) > latest) {
      break;
    }
    if (emptying.is_enough()) {
      return Forecast{std::max(emptying.last_end(), soon), emptying.chosen_nodes(cluster, site)};
    }
    const Instant following = next == never ? base : nodes.next_end_after(emptying.last_end());
    do {
      batch *= 2;
    } while (following > base + batch);
  }
  return std::nullopt;
}

}  // namespace fairledger::slurm
