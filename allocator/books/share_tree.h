#pragma once

#include <map>
#include <memory>
#include <set>

#include "allocator/books/entities.h"
#include "allocator/state.h"

namespace fairledger::internal {

// A role, a role's own work, a user or a framework, among its siblings.
struct ShareNode {
  enum class Sort : std::uint8_t { equal_weight, role, user };
  struct GoesFirst {
    bool operator()(const ShareNode* a, const ShareNode* b) const {
      if (const auto order = a->share <=> b->share; std::is_neq(order)) {
        return std::is_lt(order);
      }
      return a->sorted_grants != b->sorted_grants ? a->sorted_grants < b->sorted_grants : a->name < b->name;
    }
  };
  using Order = std::set<ShareNode*, GoesFirst>;

  // Its key in the parent's order, as of the last sort.
  WeightedShare share;
  std::uint64_t sorted_grants = 0;
  Name name;

  // The turn and the stage in which it was found to take nothing more.
  std::uint64_t passed_turn = 0;
  std::uint64_t retired_stage = 0;

  ShareNode* parent = nullptr;
  Resources held;  // by name
  Weight weight;
  std::uint64_t grants = 0;
  bool wants_offers = false;  // and so is in the parent's order, at `position`
  bool stale = false;
  std::size_t place_in_stale = 0;
  Order::iterator position;
  Order order;

  Sort sort = Sort::equal_weight;
  RoleId role;  // its own path, or for a user the role that it lies in
  std::map<Name, std::unique_ptr<ShareNode>> children;
  std::unique_ptr<ShareLeaf> leaf;

  // The weights of the children that want or hold resources, as of `contenders_stage`.
  Int128 contenders_weight = 0;
  std::uint64_t contenders_stage = 0;
};

// Weighted DRF down the levels of the policy. Changes count at once, but move nobody until the next sort().
class ShareTree {
 public:
  // What a walk does after it has visited a leaf.
  enum class Step : std::uint8_t {
    stop,
    pass,    // go on, and skip this leaf for the rest of the turn
    retire,  // go on, and skip it for the rest of the stage
  };

  // Finds or makes the leaf, with the nodes above it.
  ShareLeaf& leaf_for(const Policy& policy, const FrameworkId& framework, const RoleId& role, const UserId& user);
  // Drops a leaf that holds and wants nothing, and the nodes that it leaves empty.
  void remove(ShareLeaf& leaf);
  static void set_wants_offers(ShareLeaf& leaf, bool wants);
  bool anyone_wants_offers() const { return !root_.order.empty(); }

  void hold(ShareLeaf& leaf, const Resources& by_name);
  void release(ShareLeaf& leaf, const Resources& by_name);
  void count_grants(ShareLeaf& leaf, std::int64_t change);

  // Takes the weights of the roles from the policy, and `with_users` those of the users too.
  void reweigh(const Policy& policy, bool with_users) { reweigh_below(root_, policy, with_users); }

  // The cluster's size has changed, and so has every share.
  void invalidate() { all_stale_ = true; }
  void sort(const Resources& cluster_size);

  // At each level, its weight over those of the siblings that want or hold resources.
  Fraction fair_share(const ShareLeaf& leaf) const;

  void begin_stage() { stage_ = ++turn_; }
  std::uint64_t begin_turn() { return ++turn_; }

  // Visits the leaves that want offers, depth first and best sibling first. Returns whether `visit` stopped it.
  // With `recall_retired`, retired leaves are visited too.
  template <class Visit>
  bool walk(Visit&& visit, bool recall_retired = false) {
    return walk_below(root_, visit, recall_retired) == Step::stop;
  }
  bool is_retired(const ShareNode& node) const { return node.retired_stage == stage_; }
  bool all_retired() const { return is_retired(root_); }
  const ShareNode& root() const { return root_; }

  std::vector<AllocatorState::GrantCount> grant_counts() const;
  void restore(const AllocatorState::GrantCount& count);

 private:
  template <class Visit>
  Step walk_below(ShareNode& node, Visit& visit, bool recall_retired) {
    if (node.retired_stage == stage_ && !recall_retired) {
      return Step::retire;
    }
    if (node.passed_turn == turn_) {
      return Step::pass;
    }
    Step step = node.leaf ? visit(*node.leaf) : Step::retire;
    for (auto child = node.order.begin(); child != node.order.end() && step != Step::stop; ++child) {
      step = std::min(step, walk_below(**child, visit, recall_retired));
    }
    if (step != Step::stop) {
      node.passed_turn = turn_;
      node.retired_stage = step == Step::retire ? stage_ : node.retired_stage;
    }
    return step;
  }

  static ShareNode& child_of(ShareNode& parent, const Name& name, ShareNode::Sort sort, const RoleId& role,
                             const Policy& policy);
  static ShareNode& descend_role(ShareNode& from, const RoleId& role, const Policy& policy);
  void reweigh_below(ShareNode& node, const Policy& policy, bool with_users);
  void mark_stale(ShareNode& node);
  void mark_all_stale(ShareNode& node);

  ShareNode root_;
  site::IndexedList<ShareNode, &ShareNode::place_in_stale> stale_;
  bool all_stale_ = false;
  std::uint64_t turn_ = 1;
  std::uint64_t stage_ = 1;
};

}  // namespace fairledger::internal
