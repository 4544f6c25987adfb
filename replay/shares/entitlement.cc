#include "replay/shares/entitlement.h"

#include <algorithm>
#include <utility>

namespace fairledger::audit {
namespace {

bool is_positive(double amount) { return amount > 0; }

bool is_leaf(const Claimant& node) { return node.children.empty(); }

// A node with one child and no bounds has that child's path, and needs no sums of its own.
bool shares_its_path(const Claimant& node) {
  return node.children.size() == 1 && node.bounds.empty() && !node.children.front()->is_early;
}

bool is_at_a_bound(const Claimant& node) {
  return std::ranges::any_of(node.run_out, [&](std::size_t column) { return node.held[column] > 0; }) ||
         std::ranges::any_of(node.growing, [](const Claimant* child) { return is_at_a_bound(*child); });
}

void add_to(Vector& sum, const Vector& amounts) { std::ranges::transform(sum, amounts, sum.begin(), std::plus()); }

bool has_guarantee(const Claimant& node) { return node.has_quota && std::ranges::any_of(node.guarantee, is_positive); }

// Whether what it waits for could take the place of what it runs.
bool has_rival_kinds_of_work(const Claimant& tenant) {
  const auto runs = [](const Claimant* leaf) {
    return is_leaf(*leaf) && std::ranges::any_of(leaf->running, is_positive);
  };
  return tenant.children.size() > 1 && std::ranges::any_of(tenant.children, runs);
}

}  // namespace

void Claimant::resize(std::size_t resources) {
  for (Vector* vector : {&guarantee, &running, &waiting, &demand, &entitled}) {
    vector->resize(resources);
  }
  limit.resize(resources, unbounded);
}

void Divider::divide(const std::vector<Claimant*>& leaves, const Vector& capacity, const std::vector<Vector>& groups) {
  shortages_.clear();
  if (leaves.empty() || capacity.empty()) {
    root_.children.clear();
    ++root_.division;
    return;
  }
  capacity_ = capacity;
  share_per_amount_.resize(capacity.size());
  std::ranges::transform(capacity, share_per_amount_.begin(), [](double whole) { return whole > 0 ? 1 / whole : 0; });
  root_.resize(capacity.size());
  has_limits_ = false;
  link(leaves);
  gather(root_);
  if (!choose_columns(leaves, groups)) {
    std::ranges::for_each(leaves, [](Claimant* leaf) { leaf->progress = 2; });
    return hand_out(root_);
  }
  if (columns_.size() == 1 && !has_limits_ && root_.guarantee_height == 0) {
    shortages_ = columns_;
    return fill_with_one_resource(root_, capacity.front());
  }
  // Most tenants of a large site get all they want before anything runs out, and their way there decides nothing. So
  // those that did last time start with it all, and if that proves wrong, it divides again.
  constexpr std::size_t few_leaves = 64;
  has_early_ = leaves.size() > few_leaves && !has_limits_ && root_.guarantee_height == 0;
  mark_early(root_, 0, false);
  if (!fill(leaves)) {
    has_early_ = false;
    mark_early(root_, 0, false);
    fill(leaves);
  }
  hand_out(root_);
}

double Divider::share_of(const Vector& amounts) const {
  double share = 0;
  for (std::size_t r = 0; r < share_per_amount_.size(); ++r) {
    share = std::max(share, amounts[r] * share_per_amount_[r]);
  }
  return share;
}

// `level` is the share that its parent should let it come to.
void Divider::mark_early(Claimant& node, double level, bool is_early) {
  constexpr double margin = 1.05;
  node.is_early = is_early || (has_early_ && share_of(node.demand) * margin < level);
  node.progress = node.is_early ? 2 : 0;
  for (Claimant* child : node.children) {
    mark_early(*child, (node.children.size() == 1 && &node != &root_ ? level : node.first_level) * child->weight,
               node.is_early);
  }
}

// Whether all that is early at or below it would have got there. It also notes the levels for the next division.
bool Divider::check_early(Claimant& node, double level) const {
  if (node.is_early) {
    return share_of(node.demand) <= level;
  }
  node.first_level = node.progress;
  bool is_right = true;
  for (Claimant* child : node.children) {
    is_right &= check_early(*child, (shares_its_path(node) ? level : node.first_level) * child->weight);
  }
  return is_right || (&node != &root_ && share_of(node.demand) <= level);
}

void Divider::add_demand(const Claimant& node, Vector& by_column) const {
  const std::size_t resources = capacity_.size();
  std::ranges::for_each(node.children, [&](const Claimant* child) { add_demand(*child, by_column); });
  for (std::size_t r = 0; is_leaf(node) && r < resources; ++r) {
    by_column[r] += node.demand[r];
    for (auto group = node.groups.begin(); node.demand[r] > 0 && group != node.groups.end(); ++group) {
      const std::size_t column = column_of_[*group * resources + r];
      by_column[column] += column == 0 ? 0 : node.demand[r];
    }
  }
}

// Returns false if something was wrongly taken to be early.
bool Divider::fill(const std::vector<Claimant*>& leaves) {
  for (Claimant* leaf : leaves) {
    if (!leaf->is_early ||
        (leaf->parent != nullptr && !leaf->parent->is_early && has_rival_kinds_of_work(*leaf->parent))) {
      lay_out(*leaf);
    }
  }
  bool is_first_round = true;
  // Guarantees are met from the inside out, so that those of children count towards their parent's.
  for (int phase = 1; phase <= root_.guarantee_height + 1; ++phase) {
    guarantee_height_ = phase <= root_.guarantee_height ? phase : 0;
    set_bounds(root_);
    for (bool goes_on = true; goes_on;) {
      sum_up(root_);
      if (has_early_ && is_first_round && is_at_a_bound(root_)) {
        return false;
      }
      paths_.reset(columns_.size(), share_per_amount_);
      const RunOut end = trace(root_, nullptr);
      grow(root_, {unbounded});
      const auto can_do_without = [&](const Claimant* leaf) {
        return !leaf->is_early && leaf->progress < leaf->stages &&
               leaf->work.at(static_cast<std::size_t>(leaf->progress))[end.column] == 0;
      };
      if (std::exchange(is_first_round, false) && !check_early(root_, 0)) {
        return false;
      }
      if (end.claimant == &root_) {
        shortages_.push_back(columns_[end.column]);
        note_levels(root_);
      }
      goes_on = end.claimant != nullptr && (end.claimant != &root_ || std::ranges::any_of(leaves, can_do_without));
      if (goes_on) {
        end.claimant->run_out.push_back(end.column);
        end.claimant->bounds[end.column] = unbounded;
      }
    }
  }
  return true;
}

void Divider::link(const std::vector<Claimant*>& leaves) {
  root_.children.clear();
  ++root_.division;
  for (Claimant* node : leaves) {
    node->children.clear();
    node->division = root_.division;
    for (bool is_new = true; is_new && node != &root_;) {
      Claimant& parent = node->parent == nullptr ? root_ : *node->parent;
      is_new = parent.division != root_.division;
      if (is_new) {
        parent.division = root_.division;
        parent.children.clear();
      }
      parent.children.push_back(node);
      node = &parent;
    }
  }
}

// A node asks for what its children do, scaled down to its limit. Its guarantee covers at least theirs.
void Divider::gather(Claimant& node) {
  const std::size_t resources = capacity_.size();
  Vector& promised = node.entitled;  // which is set last
  for (std::size_t r = 0; r < resources; ++r) {
    node.demand[r] = is_leaf(node) ? node.running[r] + node.waiting[r] : 0;
    promised[r] = 0;
  }
  node.guarantee_height = 0;
  node.levels.clear();
  node.progress = 0;
  node.is_early = false;
  for (Claimant* child : node.children) {
    gather(*child);
    node.guarantee_height = std::max(node.guarantee_height, child->guarantee_height);
    for (std::size_t r = 0; r < resources; ++r) {
      node.demand[r] += child->demand[r];
      promised[r] += child->demand[r] * child->guaranteed;
    }
  }
  node.guarantee_height += has_guarantee(node) ? 1 : 0;
  double allowed = 1;
  for (std::size_t r = 0; node.has_quota && r < resources; ++r) {
    allowed = node.demand[r] > node.limit[r] ? std::min(allowed, node.limit[r] / node.demand[r]) : allowed;
  }
  has_limits_ |= allowed < 1;
  double own = unbounded;
  double for_children = 0;
  for (std::size_t r = 0; r < resources && (node.guarantee_height > 0 || allowed < 1); ++r) {
    node.demand[r] *= allowed;
    if (const double demand = node.demand[r]; demand > 0) {
      own = node.has_quota && node.guarantee[r] > 0 ? std::min(own, node.guarantee[r] / demand) : own;
      for_children = std::max(for_children, promised[r] / demand);
    }
  }
  node.guaranteed = std::min(1.0, std::max(own == unbounded ? 0 : own, for_children));
}

// Returns whether anything can run out.
bool Divider::choose_columns(const std::vector<Claimant*>& leaves, const std::vector<Vector>& groups) {
  const std::size_t resources = capacity_.size();
  std::vector<Column>& scarce = scarce_columns_;
  scarce.clear();
  columns_.clear();
  for (std::size_t r = 0; r < resources; ++r) {
    columns_.push_back({r, std::nullopt, capacity_[r]});
    if (root_.demand[r] > capacity_[r] || (has_limits_ && capacity_[r] != unbounded)) {
      scarce.push_back(columns_.back());
    }
  }
  Vector& wanted = wanted_;
  wanted.assign(groups.size() * resources, 0);
  for (const Claimant* leaf : leaves) {
    for (std::size_t r = 0; r < resources; ++r) {
      for (auto group = leaf->groups.begin(); leaf->demand[r] > 0 && group != leaf->groups.end(); ++group) {
        wanted[*group * resources + r] += leaf->demand[r];
      }
    }
  }
  column_of_.assign(wanted.size(), 0);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Column column{index % resources, index / resources, groups[index / resources][index % resources]};
    if (wanted[index] > column.capacity && capacity_[column.resource] != unbounded) {
      column_of_[index] = columns_.size();
      columns_.push_back(scarce.emplace_back(column));
    }
  }
  common_columns_ = columns_.size();
  const auto needs_cap = [](const Claimant* leaf) {
    return leaf->parent != nullptr && leaf == leaf->parent->children.front() && has_rival_kinds_of_work(*leaf->parent);
  };
  if (std::ranges::any_of(leaves, needs_cap)) {
    for (const Column& column : scarce) {
      columns_.emplace_back(column).is_of_waiting_work = true;
    }
  }
  return has_limits_ || !scarce.empty();
}

void Divider::note_levels(Claimant& node) {
  node.levels.push_back(node.progress);
  for (Claimant* child : node.growing) {
    if (!is_leaf(*child) && !child->is_done) {
      note_levels(*child);
    }
  }
}

// With one resource, a branch's share does not depend on which of its leaves grow, so it can be divided from the top.
void Divider::fill_with_one_resource(Claimant& node, double budget) const {
  const double whole = capacity_.front();
  node.entitled.front() = budget;
  double weights = 0;
  std::ranges::for_each(node.children, [&](const Claimant* child) { weights += child->weight; });
  if (node.children.size() > 1) {
    std::ranges::sort(node.children, {}, [](const Claimant* child) { return child->demand.front() / child->weight; });
  }
  for (Claimant* child : node.children) {
    const double part = std::min(child->demand.front(), budget * (child->weight / std::max(weights, child->weight)));
    fill_with_one_resource(*child, part);
    if (part < child->demand.front()) {
      node.levels = {part / child->weight / whole};
    }
    budget -= part;
    weights -= child->weight;
  }
}

void Divider::lay_out(Claimant& leaf) const {
  double share = 1;  // more than the cluster is never reached, and would cost precision
  for (std::size_t r = 0; r < capacity_.size(); ++r) {
    share = std::max(share, leaf.waiting[r] * share_per_amount_[r] / 2);
  }
  std::ranges::for_each(leaf.waiting, [&](double& amount) { amount /= share; });
  auto& [running, waiting] = leaf.work;
  running.resize(columns_.size());
  waiting.resize(columns_.size());
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    const Column& column = columns_[index];
    const bool counts = !column.group || std::ranges::find(leaf.groups, *column.group) != leaf.groups.end();
    running[index] = counts && !column.is_of_waiting_work ? leaf.running[column.resource] : 0;
    waiting[index] = counts ? leaf.waiting[column.resource] : 0;
  }
  leaf.progress = leaf.is_early ? 2 : (std::ranges::any_of(leaf.running, is_positive) ? 0 : 1);
  leaf.stages = std::ranges::any_of(leaf.waiting, is_positive) ? 2 : 1;
}

void Divider::set_bounds(Claimant& node) {
  node.run_out.clear();
  node.bounds.clear();
  node.is_done = node.is_early;
  node.is_summed_up = false;

  const bool caps_waiting = &node != &root_ && has_rival_kinds_of_work(node);
  const bool has_caps =
      caps_waiting || (is_leaf(node) && node.parent != nullptr && has_rival_kinds_of_work(*node.parent));
  node.held.resize(has_caps ? columns_.size() : common_columns_);
  const bool meets_guarantee = has_guarantee(node) && node.guarantee_height == guarantee_height_;
  for (std::size_t index = 0; index < node.held.size() && (&node == &root_ || node.has_quota || caps_waiting);
       ++index) {
    const auto& [r, group, capacity, is_of_waiting_work] = columns_[index];
    double bound = unbounded;
    if (is_of_waiting_work && caps_waiting) {
      bound = capacity;
      for (const Claimant* leaf : node.children) {
        bound -= is_leaf(*leaf) && (!group || std::ranges::count(leaf->groups, *group) != 0) ? leaf->running[r] : 0;
      }
    } else if (&node == &root_ && !is_of_waiting_work) {
      bound = capacity;
    } else if (node.has_quota && index < capacity_.size()) {
      bound = meets_guarantee && node.guarantee[r] > 0 ? std::min(node.limit[r], node.guarantee[r]) : node.limit[r];
    }
    node.bounds.push_back(bound);
  }
  node.growing.clear();
  node.held_by_done.assign(is_leaf(node) ? 0 : node.held.size(), 0);
  for (Claimant* child : node.children) {
    if (child->is_early && (!is_leaf(*child) || !caps_waiting)) {
      child->is_done = true;
      add_demand(*child, node.held_by_done);
    } else {
      set_bounds(*child);
      node.growing.push_back(child);
    }
  }
}

const Vector& Divider::sum_up(Claimant& node) const {
  if (shares_its_path(node)) {
    return sum_up(*node.children.front());
  }
  if (std::exchange(node.is_summed_up, true)) {
    return node.held;
  }
  for (std::size_t column = 0; is_leaf(node) && column < node.held.size(); ++column) {
    node.held[column] =
        node.work[0][column] * std::min(node.progress, 1.0) + node.work[1][column] * std::max(node.progress - 1, 0.0);
  }
  if (!is_leaf(node)) {
    std::erase_if(node.growing, [&](Claimant* child) {
      if (child->is_done) {
        add_to(node.held_by_done, sum_up(*child));
      }
      return child->is_done;
    });
    node.held = node.held_by_done;
    std::ranges::for_each(node.growing, [&](Claimant* child) { add_to(node.held, sum_up(*child)); });
  }
  for (std::size_t column = 0; column < node.bounds.size(); ++column) {
    if (node.held[column] >= node.bounds[column] * (1 - 1e-13)) {
      node.run_out.push_back(column);
      node.bounds[column] = unbounded;  // what needs it has stopped, so only rounding could pass it
    }
  }
  return node.held;
}

void Divider::trace_leaf(Claimant& leaf, const Claimant* guarantor) {
  paths_.begin(leaf.held, leaf.bounds);
  for (auto stage = static_cast<std::size_t>(leaf.progress); stage < leaf.stages; ++stage) {
    const Vector& work = leaf.work.at(stage);
    bool is_wanted = guarantee_height_ == 0;
    for (std::size_t r = 0; guarantor != nullptr && r < capacity_.size(); ++r) {
      is_wanted |= guarantor->guarantee[r] > 0 && work[r] > 0;
    }
    if (!is_wanted || std::ranges::any_of(run_out_, [&](std::size_t column) { return work[column] > 0; })) {
      return;
    }
    const double from = std::max(leaf.progress, static_cast<double>(stage));
    const auto to = static_cast<double>(stage + 1);
    rest_.resize(work.size());
    std::ranges::transform(work, rest_.begin(), [&](double amount) { return amount * (to - from); });
    paths_.add(rest_, {from}, {to});
  }
}

// Finds the node's path, up to where something at or below it runs out, and returns that.
Divider::RunOut Divider::trace(Claimant& node, const Claimant* guarantor) {
  if (node.is_done) {
    node.path = {};
    return {};
  }
  if (shares_its_path(node)) {
    Claimant& child = *node.children.front();
    const RunOut end = trace(child, guarantor);
    node.path = child.path;
    node.path_of = child.path_of;
    node.is_done = child.is_done;
    return end;
  }
  const std::size_t run_out_above = run_out_.size();
  const std::size_t first_child = child_paths_.size();
  run_out_.insert(run_out_.end(), node.run_out.begin(), node.run_out.end());
  guarantor = has_guarantee(node) && node.guarantee_height == guarantee_height_ ? &node : guarantor;
  for (Claimant* child : node.growing) {
    const RunOut end = trace(*child, guarantor);
    child_ends_.push_back(end);
    child_paths_.push_back(child->path);
  }
  RunOut end;
  if (is_leaf(node)) {
    trace_leaf(node, guarantor);
  } else {
    std::ranges::for_each(node.growing, [&](const Claimant* child) { paths_.weigh(child->path, child->weight); });
    paths_.begin(node.held, node.bounds);
    const std::optional<std::size_t> cut = paths_.merge(std::span(child_paths_).subspan(first_child));
    end = cut ? child_ends_[first_child + *cut] : end;
  }
  end = paths_.column_run_out() ? RunOut{&node, *paths_.column_run_out()} : end;
  node.path = paths_.finish();
  node.path_of = &node;
  node.is_done = node.path.first == node.path.last && !node.path.is_cut_short;
  run_out_.resize(run_out_above);
  child_paths_.resize(first_child);
  child_ends_.resize(first_child);
  return end;
}

void Divider::grow(Claimant& node, PathPoint point) const {
  if (const std::optional<PathPoint> inner = paths_.inner_point(node.path, point)) {
    Claimant& source = *node.path_of;
    source.progress = inner->share;
    source.is_summed_up = false;
    node.is_done = !node.path.is_cut_short && point >= paths_.end_of(node.path);
    std::ranges::for_each(source.growing, [&](Claimant* child) { grow(*child, *inner); });
  }
}

void Divider::hand_out(Claimant& node) const {
  for (std::size_t r = 0; r < capacity_.size(); ++r) {
    node.entitled[r] = is_leaf(node) ? node.running[r] * std::min(node.progress, 1.0) +
                                           node.waiting[r] * std::max(node.progress - 1, 0.0)
                                     : 0;
  }
  for (Claimant* child : node.children) {
    hand_out(*child);
    add_to(node.entitled, child->entitled);
  }
}

}  // namespace fairledger::audit
