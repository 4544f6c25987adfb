#include "replay/audit/entitlement.h"

#include <algorithm>
#include <utility>

namespace fairledger::audit {
namespace {

double ceiling_of(const Claimant& child, bool to_guarantees) { return to_guarantees ? child.guaranteed : 1; }

}  // namespace

void Claimant::resize(std::size_t resources) {
  for (Vector* vector : {&guarantee, &demand, &entitled, &promised}) {
    vector->resize(resources);
  }
  limit.resize(resources, unbounded);
}

void Divider::divide(const std::vector<Claimant*>& tenants, const Vector& capacity) {
  capacity_ = capacity;
  if (resources_ != capacity.size()) {
    resources_ = capacity.size();
    root_.resize(resources_);
    budget_.resize(resources_);
  }
  root_.children.clear();
  ++root_.round;
  for (Claimant* node : tenants) {
    node->children.clear();
    for (bool is_new = true; is_new && node != &root_;) {
      Claimant& parent = node->parent == nullptr ? root_ : *node->parent;
      is_new = parent.round != root_.round;
      if (is_new) {
        parent.round = root_.round;
        parent.children.clear();
      }
      parent.children.push_back(node);
      node = &parent;
    }
  }
  const bool has_cluster = std::ranges::any_of(capacity, [](double amount) { return amount > 0; });

  for (std::size_t r = 0; r < resources_; ++r) {
    budget_[r] = capacity[r] > 0 || !has_cluster ? capacity[r] : unbounded;
  }
  gather(root_);
  hand_down(root_, budget_);
}

// A node asks for what its children do, scaled down to its limit. Its guarantee covers at least theirs.
void Divider::gather(Claimant& node) const {
  Vector& promised = node.promised;
  if (!node.children.empty()) {
    std::fill_n(promised.begin(), resources_, 0);
    std::fill_n(node.demand.begin(), resources_, 0);
  }
  for (Claimant* child : node.children) {
    gather(*child);
    for (std::size_t r = 0; r < resources_; ++r) {
      node.demand[r] += child->demand[r];
      promised[r] += child->demand[r] * child->guaranteed;
    }
  }
  double allowed = 1;
  for (std::size_t r = 0; node.has_quota && r < resources_; ++r) {
    allowed = node.demand[r] > node.limit[r] ? std::min(allowed, node.limit[r] / node.demand[r]) : allowed;
  }
  double own = unbounded;
  double for_children = 0;
  double share = 0;
  for (std::size_t r = 0; r < resources_; ++r) {
    node.demand[r] *= allowed;
    const double demand = node.demand[r];
    if (demand > 0) {
      own = node.has_quota && node.guarantee[r] > 0 ? std::min(own, node.guarantee[r] / demand) : own;
      for_children = std::max(for_children, promised[r] / demand);
      share = capacity_[r] > 0 ? std::max(share, demand / capacity_[r]) : share;
    }
  }
  node.guaranteed = std::min(1.0, std::max(own == unbounded ? 0 : own, for_children));
  node.level_per_part = std::max(share, 1e-30) / node.weight;
}

void Divider::hand_down(Claimant& node, const Vector& budget) {
  for (Claimant* child : node.children) {
    child->part = 0;
  }
  if (std::ranges::any_of(node.children, [](const Claimant* child) { return child->guaranteed > 0; })) {
    raise(node.children, budget, /*to_guarantees=*/true);
  }
  raise(node.children, budget, /*to_guarantees=*/false);
  for (Claimant* child : node.children) {
    for (std::size_t r = 0; r < resources_; ++r) {
      child->entitled[r] = child->demand[r] * child->part;
    }
    if (!child->children.empty()) {
      hand_down(*child, child->entitled);
    }
  }
}

// Raises the lowest weighted shares together. When a resource runs out, those that need it stop, and the rest go on.
void Divider::raise(const std::vector<Claimant*>& children, const Vector& budget, bool to_guarantees) {
  for (Claimant* child : children) {
    child->is_stopped = child->part >= ceiling_of(*child, to_guarantees);
  }
  while (!std::ranges::all_of(children, &Claimant::is_stopped)) {
    const auto [level, resource] = first_to_run_out(children, budget, to_guarantees);
    for (Claimant* child : children) {
      if (!child->is_stopped) {
        const double ceiling = ceiling_of(*child, to_guarantees);
        child->part = std::clamp(level / child->level_per_part, child->part, ceiling);
        child->is_stopped = child->part == ceiling || child->demand[resource] > 0;
      }
    }
  }
}

// What is handed out grows with the level in straight pieces, which bend where a child starts or stops rising.
std::pair<double, std::size_t> Divider::first_to_run_out(const std::vector<Claimant*>& children, const Vector& budget,
                                                         bool to_guarantees) {
  std::pair<double, std::size_t> first{unbounded, 0};
  for (std::size_t r = 0; r < resources_; ++r) {
    double left = budget[r];
    double wanted = 0;
    double slope = 0;
    bends_.clear();
    for (const Claimant* child : children) {
      left -= child->demand[r] * child->part;
      if (!child->is_stopped && child->demand[r] > 0) {
        const double rate = child->demand[r] / child->level_per_part;
        wanted += child->demand[r] * (ceiling_of(*child, to_guarantees) - child->part);
        bends_.push_back({ceiling_of(*child, to_guarantees) * child->level_per_part, -rate});
        if (child->part > 0) {
          bends_.push_back({child->part * child->level_per_part, rate});
        } else {
          slope += rate;
        }
      }
    }
    if (bends_.empty() || wanted <= left + 1e-12 * budget[r]) {
      continue;
    }
    std::ranges::sort(bends_, {}, &Bend::level);
    double level = 0;
    for (auto bend = bends_.begin(); bend != bends_.end() && left > 0; ++bend) {
      const double cost = slope * (bend->level - level);
      level = cost >= left ? level + left / slope : bend->level;
      left -= cost;
      slope += bend->slope_change;
    }
    first = std::min(first, {level, r});
  }
  return first;
}

}  // namespace fairledger::audit
