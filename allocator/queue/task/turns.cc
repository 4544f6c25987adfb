#include "allocator/queue/task/turns.h"

#include <algorithm>

namespace fairledger::internal {
namespace {

// A node of the tree of shares, after some more turns. One with no taker below it has no children here.
struct TurnNode {
  const ShareNode* node;
  const Taker* taker = nullptr;
  Resources gained;
  TaskCount turns = 0;
  std::vector<TurnNode> children;
};

// A node's key rises with each of its turns. So the turns of a parent are those of its children, merged by their keys.
class TurnCounter {
 public:
  TurnCounter(const ShareTree& tree, const Resources& cluster_size, const std::vector<Taker>& takers)
      : tree_(tree), cluster_size_(cluster_size), takers_(takers) {
    for (const Taker& taker : takers) {
      for (const ShareNode* node = taker.leaf->node; node != nullptr; node = node->parent) {
        a_taker_below_[node] = &taker;
      }
    }
  }

  TurnNode copy_of(const ShareNode& node) const {
    TurnNode copy{&node};
    const auto below = a_taker_below_.find(&node);
    if (below == a_taker_below_.end()) {
      return copy;
    }
    copy.taker = node.leaf ? below->second : nullptr;
    bool has_other = false;  // only the first of the others can be next
    for (const ShareNode* child : node.order) {
      if (!tree_.is_retired(*child) && (a_taker_below_.contains(child) || !std::exchange(has_other, true))) {
        copy.children.push_back(copy_of(*child));
      }
    }
    return copy;
  }

  void advance(TurnNode& node, TaskCount turns) const {
    node.turns += turns;
    if (node.children.empty()) {
      node.gained = node.taker == nullptr ? Resources() : node.taker->each * std::min(node.turns, node.taker->most);
      return;
    }
    if (node.children.size() == 1) {
      advance(node.children.front(), std::exchange(turns, 0));
    }
    while (turns > 0) {
      turns = share_out_half(node.children, turns);
    }
    node.gained = {};
    std::ranges::for_each(node.children, [&](const TurnNode& child) { node.gained += child.gained; });
  }

  // False if a turn has fallen to a leaf that does not take it.
  bool collect(const TurnNode& node, std::vector<TaskCount>& turns) const {
    if (node.taker != nullptr) {
      turns[static_cast<std::size_t>(node.taker - takers_.data())] = node.turns;
      return node.turns <= node.taker->most;
    }
    return node.children.empty()
               ? node.turns == 0
               : std::ranges::all_of(node.children, [&](const TurnNode& child) { return collect(child, turns); });
  }

 private:
  // A child just before the last turn of its next step.
  struct Ahead {
    TurnNode* child;
    TurnNode then;
    WeightedShare share;

    auto key() const {
      return std::tuple<const WeightedShare&, std::uint64_t, const Name&>(
          share, then.node->grants + static_cast<std::uint64_t>(then.turns), then.node->name);
    }
  };

  Ahead look_ahead(TurnNode& child, TaskCount step) const {
    Ahead ahead{&child, child};
    advance(ahead.then, step - 1);
    ahead.share = {dominant_share(child.node->held + ahead.then.gained, cluster_size_), child.node->weight};
    return ahead;
  }

  // The child whose step ends first takes all of it, since fewer than a step of each other child's turns come before.
  // Returns the turns that are left.
  TaskCount share_out_half(std::vector<TurnNode>& children, TaskCount turns) const {
    const TaskCount step = std::max<TaskCount>(1, turns / (2 * std::ssize(children)));
    std::vector<Ahead> aheads;
    aheads.reserve(children.size());
    std::ranges::transform(children, std::back_inserter(aheads),
                           [&](TurnNode& child) { return look_ahead(child, step); });
    const auto is_later = [](const Ahead& a, const Ahead& b) { return a.key() > b.key(); };
    std::ranges::make_heap(aheads, is_later);
    for (; turns > (step - 1) * std::ssize(children); turns -= step) {
      std::ranges::pop_heap(aheads, is_later);
      TurnNode& child = *aheads.back().child;
      child = std::move(aheads.back().then);
      advance(child, 1);
      aheads.back() = look_ahead(child, step);
      std::ranges::push_heap(aheads, is_later);
    }
    return turns;
  }

  const ShareTree& tree_;
  const Resources& cluster_size_;
  const std::vector<Taker>& takers_;
  absl::flat_hash_map<const ShareNode*, const Taker*> a_taker_below_;
};

}  // namespace

std::vector<TaskCount> next_turns(const ShareTree& tree, const Resources& cluster_size,
                                  const std::vector<Taker>& takers,
                                  absl::FunctionRef<bool(const std::vector<TaskCount>&)> allows) {
  const TurnCounter counter(tree, cluster_size, takers);
  TurnNode root = counter.copy_of(tree.root());
  std::vector<TaskCount> turns(takers.size());
  bool doubles = true;
  for (TaskCount step = 1; step > 0; step = doubles ? step * 2 : step / 2) {
    TurnNode further = root;
    std::vector<TaskCount> more(takers.size());
    counter.advance(further, step);
    if (counter.collect(further, more) && allows(more)) {
      root = std::move(further);
      turns = std::move(more);
    } else {
      doubles = false;
    }
  }
  return turns;
}

}  // namespace fairledger::internal
