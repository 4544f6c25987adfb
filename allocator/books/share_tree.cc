#include "allocator/books/share_tree.h"

#include <limits>

namespace fairledger::internal {
namespace {

// The name of the child that holds a role's own recipients, beside its subroles. Mesos makes that child only once a
// subrole appears, with the role's grant count. Ours always exists, and descend_role() gives it that count then.
Name own_work_name() { return Name("."); }

Weight weight_of(const ShareNode& node, const Policy& policy) {
  switch (node.sort) {
    case ShareNode::Sort::role:
      return policy.weight_of(node.role);
    case ShareNode::Sort::user:
      return policy.weight_of(UserId(node.name), node.role);
    case ShareNode::Sort::equal_weight:
      break;
  }
  return {};
}

// In lowest terms. One that is still too large loses its lowest bits, far below a thousandth of any cluster.
Fraction reduced(Int128 numerator, Int128 denominator) {
  Int128 divisor = numerator;
  for (Int128 rest = denominator; rest != 0;) {
    divisor = std::exchange(rest, divisor % rest);
  }
  numerator /= divisor;
  denominator /= divisor;
  while (denominator > std::numeric_limits<std::int64_t>::max()) {
    numerator = (numerator + 1) / 2;
    denominator = (denominator + 1) / 2;
  }
  return {static_cast<std::int64_t>(numerator), static_cast<std::int64_t>(denominator)};
}

void list_counts(const ShareNode& node, std::vector<Name>& path, std::vector<AllocatorState::GrantCount>& counts) {
  for (const auto& [name, child] : node.children) {
    path.push_back(name);
    if (child->grants != 0) {
      counts.push_back({path, child->grants});
    }
    list_counts(*child, path, counts);
    path.pop_back();
  }
}

}  // namespace

ShareNode& ShareTree::child_of(ShareNode& parent, const Name& name, ShareNode::Sort sort, const RoleId& role,
                               const Policy& policy) {
  std::unique_ptr<ShareNode>& child = parent.children[name];
  if (!child) {
    child = std::make_unique<ShareNode>();
    child->name = name;
    child->parent = &parent;
    child->sort = sort;
    child->role = role;
    child->share.weight = child->weight = weight_of(*child, policy);
  }
  return *child;
}

ShareNode& ShareTree::descend_role(ShareNode& from, const RoleId& role, const Policy& policy) {
  ShareNode* node = &from;
  const std::string_view path = role.text();
  for (std::size_t start = 0; start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    if (node != &from && node->children.size() == 1 && node->children.contains(own_work_name())) {
      ShareNode& own = *node->children.begin()->second;  // alone in its order, so its key may change in place
      own.sorted_grants = own.grants = node->grants;
    }
    node = &child_of(*node, Name(path.substr(start, end - start)), ShareNode::Sort::role, RoleId(path.substr(0, end)),
                     policy);
    start = end + 1;
  }
  return child_of(*node, own_work_name(), ShareNode::Sort::equal_weight, role, policy);
}

ShareLeaf& ShareTree::leaf_for(const Policy& policy, const FrameworkId& framework, const RoleId& role,
                               const UserId& user) {
  ShareNode* node = &root_;
  for (const Level level : policy.levels) {
    if (level == Level::role) {
      node = &descend_role(*node, role, policy);
    } else if (level == Level::user) {
      node = &child_of(*node, user.name(), ShareNode::Sort::user, node->role, policy);
    } else {
      node = &child_of(*node, framework.name(), ShareNode::Sort::equal_weight, node->role, policy);
    }
  }
  if (!policy.has_level(Level::role)) {  // an offer is still made in one role, whose quota binds it
    node = &child_of(*node, role.name(), ShareNode::Sort::equal_weight, role, policy);
  }
  if (!node->leaf) {
    node->leaf = std::make_unique<ShareLeaf>(ShareLeaf{.node = node, .role = role});
  }
  return *node->leaf;
}

void ShareTree::remove(ShareLeaf& leaf) {
  ShareNode* node = leaf.node;
  while (node != &root_ && node->children.empty()) {
    expect(!node->wants_offers && node->held.empty(), "a node that leaves wants and holds nothing");
    if (node->stale) {
      stale_.remove(*node);
    }
    ShareNode* const parent = node->parent;
    parent->children.erase(parent->children.find(node->name));
    node = parent;
  }
}

void ShareTree::set_wants_offers(ShareLeaf& leaf, bool wants) {
  for (ShareNode* node = leaf.node; node->parent != nullptr && node->wants_offers != wants; node = node->parent) {
    node->wants_offers = wants;
    if (wants) {
      node->position = node->parent->order.insert(node).first;
    } else {
      node->parent->order.erase(node->position);
      if (!node->parent->order.empty()) {
        break;
      }
    }
  }
}

void ShareTree::mark_stale(ShareNode& node) {
  if (!node.stale) {
    node.stale = true;
    stale_.add(node);
  }
}

void ShareTree::hold(ShareLeaf& leaf, const Resources& by_name) {
  for (ShareNode* node = leaf.node; node != &root_; node = node->parent) {
    node->held += by_name;
    mark_stale(*node);
  }
}

void ShareTree::release(ShareLeaf& leaf, const Resources& by_name) {
  for (ShareNode* node = leaf.node; node != &root_; node = node->parent) {
    node->held -= by_name;
    mark_stale(*node);
  }
}

void ShareTree::count_grants(ShareLeaf& leaf, std::int64_t change) {
  for (ShareNode* node = leaf.node; node != &root_; node = node->parent) {
    node->grants += static_cast<std::uint64_t>(change);
    mark_stale(*node);
  }
}

void ShareTree::mark_all_stale(ShareNode& node) {
  for (const auto& [name, child] : node.children) {
    mark_stale(*child);
    mark_all_stale(*child);
  }
}

void ShareTree::reweigh_below(ShareNode& node, const Policy& policy, bool with_users) {
  for (const auto& [name, child] : node.children) {
    if (const Weight weight = weight_of(*child, policy); child->weight != weight) {
      child->weight = weight;
      mark_stale(*child);
    }
    const bool is_own_work = node.sort == ShareNode::Sort::role && child->sort != ShareNode::Sort::role;
    if (with_users || !is_own_work) {
      reweigh_below(*child, policy, with_users);
    }
  }
}

void ShareTree::sort(const Resources& cluster_size) {
  if (std::exchange(all_stale_, false)) {
    mark_all_stale(root_);
  }
  while (!stale_.empty()) {
    ShareNode& node = stale_.back();
    stale_.remove(node);
    node.stale = false;
    ShareNode::Order& order = node.parent->order;
    auto handle = node.wants_offers && order.size() > 1 ? order.extract(node.position) : ShareNode::Order::node_type();
    node.share = {dominant_share(node.held, cluster_size), node.weight};
    node.sorted_grants = node.grants;
    if (handle) {
      node.position =
          order.insert(order.end(), std::move(handle));  // a hint: one that was just served mostly goes last
    }
  }
}

Fraction ShareTree::fair_share(const ShareLeaf& leaf) const {
  Fraction share{1, 1};
  for (const ShareNode* node = leaf.node; node != &root_; node = node->parent) {
    ShareNode& parent = *node->parent;
    if (parent.contenders_stage != stage_) {
      parent.contenders_stage = stage_;
      parent.contenders_weight = 0;
      for (const auto& [name, child] : parent.children) {
        parent.contenders_weight += child->wants_offers || !child->held.empty() ? child->share.weight.millionths : 0;
      }
    }
    const Fraction here = reduced(node->share.weight.millionths, parent.contenders_weight);
    share = reduced(Int128{share.numerator} * here.numerator, Int128{share.denominator} * here.denominator);
  }
  return share;
}

std::vector<AllocatorState::GrantCount> ShareTree::grant_counts() const {
  std::vector<Name> path;
  std::vector<AllocatorState::GrantCount> counts;
  list_counts(root_, path, counts);
  return counts;
}

void ShareTree::restore(const AllocatorState::GrantCount& count) {
  ShareNode* node = &root_;
  for (const Name& name : count.path) {
    const auto child = node->children.find(name);
    if (child == node->children.end()) {
      return;  // a replay starts from recorded counts, under levels of its own
    }
    node = child->second.get();
  }
  node->grants = count.grants;
  invalidate();
}

}  // namespace fairledger::internal
