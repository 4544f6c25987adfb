#include "allocator/queue/slurm/node_plan.h"

namespace fairledger::slurm {
namespace {

// Follows some nodes as their work ends.
class Emptying {
 public:
  Emptying(Nodes& nodes, const JobClass& likes, const NodeSet& usable)
      : nodes_(nodes), likes_(likes), usable_(usable), with_room_(nodes.with_room_for(*likes.need) & usable) {}

  bool is_enough() const {
    return suffices(likes_.shape, with_room_, [&](NodeIndex node) -> const Resources& { return free_on(node); });
  }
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
      if (!with_room_.contains(node) && step->second->covers(likes_.need->amounts)) {
        with_room_.set(node);
      }
    }
    return never;
  }

  Instant last_end() const { return last_end_; }
  NodeSet chosen_nodes() const {
    std::vector<Room> rooms;
    with_room_.for_each([&](NodeIndex node) { rooms.push_back({node, &free_on(node)}); });
    NodeSet chosen = nodes_.none();
    for (const NodeShare& part : select_nodes(nodes_, likes_.shape, rooms)) {
      chosen.set(part.node);
    }
    return chosen;
  }

 private:
  const Resources& free_on(NodeIndex node) const {
    if (until_ == Instant::min()) {
      return nodes_.agent(node).free;
    }
    const std::vector<Nodes::Step>& steps = nodes_.future_of(node);
    const auto coming = std::ranges::upper_bound(steps, until_, {}, &Nodes::Step::time);
    return coming == steps.begin() ? nodes_.agent(node).free : std::prev(coming)->free;
  }

  Nodes& nodes_;
  const JobClass& likes_;
  const NodeSet& usable_;
  NodeSet with_room_;
  std::optional<Nodes::Steps::const_iterator> next_;
  Nodes::Steps::const_iterator end_;
  Instant until_ = Instant::min();
  Instant last_end_ = Instant::min();
};

// Most tries of a long plan fail here, at the cost of a few words for each size of node.
bool fits_when_empty(const Nodes& nodes, const JobClass& likes, const NodeSet& usable) {
  if (likes.shape.nodes > 0) {
    return (likes.need->large_enough & usable).size() >= likes.shape.nodes;
  }
  TaskCount missing = likes.shape.tasks;
  for (auto size = nodes.by_size().begin(); missing > 0 && size != nodes.by_size().end(); ++size) {
    missing -= std::min(missing, size->first.count_of(likes.shape.of_task)) * (size->second & usable).size();
  }
  return missing <= 0;
}

}  // namespace

NodePlan::NodePlan(const Nodes& nodes, Instant from, Instant to) : slices_{{from, nodes.none()}}, end_(to) {}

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

std::optional<Forecast> forecast_start(Nodes& nodes, const JobClass& likes, const NodeSet& usable, Instant now,
                                       Instant latest) {
  if (!fits_when_empty(nodes, likes, usable)) {
    return std::nullopt;
  }
  constexpr Duration first_batch = std::chrono::seconds(30);
  // Work that is past its limit is taken to end at any moment.
  const Instant soon = now + std::chrono::seconds(1);
  Emptying emptying(nodes, likes, usable);
  if (emptying.is_enough()) {
    return Forecast{now, emptying.chosen_nodes()};
  }
  Instant next = usable.empty() ? never : emptying.advance_to(Instant::min());
  const Instant base = next == never ? never : rounded_down(std::max(next, soon), first_batch) + first_batch;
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
      return Forecast{std::max(emptying.last_end(), soon), emptying.chosen_nodes()};
    }
    const Instant following = next == never ? base : nodes.next_end_after(emptying.last_end());
    do {
      batch *= 2;
    } while (following > base + batch);
  }
  return std::nullopt;
}

}  // namespace fairledger::slurm
