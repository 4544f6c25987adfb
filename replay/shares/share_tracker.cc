#include "replay/shares/share_tracker.h"

#include <algorithm>
#include <cmath>

#include <utility>
#include "allocator/role_path.h"

namespace fairledger::audit {

void WorkKind::resize(std::size_t resources_in_all) {
  running.resize(resources_in_all);
  waiting.resize(resources_in_all);
  leaf.resize(resources_in_all);
}

void Party::resize(std::size_t resources) {
  for (Sums* sums : {&use, &waiting, &barred, &set_apart, &offered, &revocable}) {
    sums->resize(resources);
  }
  std::ranges::for_each(kinds, [&](WorkKind& kind) { kind.resize(resources); });
  entitled.resize(resources);
  by_quota.resize(resources);
  claimant.resize(resources);
}

std::size_t ShareTracker::number_of(const Kind& name) {
  const auto number = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
  if (number == names_.size()) {
    names_.push_back(name);
    capacity_.resize(size());
    bounds_.push_back(cluster_.empty() ? 0 : unbounded);
    std::ranges::for_each(group_capacities_, [&](Vector& group) { group.resize(size()); });
    for (Party& party : parties_) {
      party.resize(size());
      party.has_stale_leaves = true;
    }
    offered_.resize(size());
    std::ranges::for_each(demand_, [&](Sums& sums) { sums.resize(size()); });
    can_carry_on_ = false;
    for (auto& [role, node] : roles_) {
      node.resize(size());
    }
  }
  return number;
}

void ShareTracker::meet(const Resources& amounts) {
  for (const auto& [kind, amount] : amounts) {
    number_of(kind.plain());
  }
}

Vector ShareTracker::vector_of(const Resources& amounts) const {
  Vector vector(size());
  for (const auto& [kind, amount] : amounts) {
    if (const auto name = std::ranges::find(names_, kind.plain()); name != names_.end()) {
      vector[static_cast<std::size_t>(name - names_.begin())] += static_cast<double>(amount.thousandths());
    }
  }
  return vector;
}

void ShareTracker::advance(Instant time) {
  if (time <= now_) {
    return;
  }
  if (const Period stretch = Period{now_, time}.clipped_to(period_); !stretch.empty()) {
    unsettled_for_ = {unsettled_for_.from == Instant::min() ? stretch.from : unsettled_for_.from, stretch.to};
    watcher_(stretch);
  }
  single_grants_.clear();
  now_ = time;
}

void ShareTracker::unlist_if_idle(Party& party) {
  for (std::size_t r = 0; r < size(); ++r) {
    if (party.use[r] > 0 || party.waiting[r] > 0 || party.barred[r] > 0 || party.offered[r] > 0) {
      return;
    }
  }
  if (party.wanting_more == 0 && std::exchange(party.is_listed, false)) {
    active_.back()->place_in_list = party.place_in_list;
    active_[party.place_in_list] = active_.back();
    active_.pop_back();
  }
}

// One that wants more would take the whole cluster, in the proportions of what it has.
void ShareTracker::fill_leaves(Party& party) {
  party.has_stale_leaves = false;
  const double share =
      party.wanting_more > 0 ? dominant_share([&](std::size_t r) { return party.use[r] + party.waiting[r]; }) : 1;
  WorkKind* const anything = share == 0 ? &kind_of(party, {}, {}) : nullptr;
  std::ranges::fill(party.claimant.entitled, 0);
  for (WorkKind& kind : party.kinds) {
    kind.is_active = kind.has_changed = false;
    for (std::size_t r = 0; r < size(); ++r) {
      double waiting = &kind == anything ? capacity_[r] : kind.waiting[r];
      if (share > 0 && share < 1) {
        waiting = (kind.running[r] + waiting) / share - kind.running[r];
      }
      kind.leaf.running[r] = kind.running[r];
      kind.leaf.waiting[r] = waiting;
      kind.is_active |= kind.running[r] > 0 || waiting > 0;
    }
    if (!kind.is_active) {
      std::ranges::fill(kind.leaf.entitled, 0);
    }
  }
}

// A short cut for the commonest large history: one resource, and tenants that stand side by side, each with one kind
// of work. Returns whether it applies.
bool ShareTracker::fill_evenly() {
  if (size() != 1 || has_nested_roles_ || !quotas_.empty() || !groups_.empty()) {
    return false;
  }
  constraints_.clear();
  double weights = 0;
  for (Party* party : active_) {
    if (party->kinds.size() != 1 || party->wanting_more > 0) {
      return false;
    }
    WorkKind& kind = party->kinds.front();
    kind.leaf.running[0] = kind.running[0];
    kind.is_active = kind.running[0] + kind.waiting[0] > 0;
    const Claimant& weighed = by_ == Level::role ? *party->claimant.parent : party->claimant;
    weights += constraints_.emplace_back(Wish{kind.running[0] + kind.waiting[0], weighed.weight, party}).weight;
  }
  double left = bounds_[0];
  const auto grant = [](const Wish& wish, double amount) {
    wish.party->kinds.front().leaf.entitled[0] = amount;
    wish.party->claimant.entitled[0] = amount;
  };
  for (std::size_t met = 1; met > 0;) {
    met = std::erase_if(constraints_, [&](const Wish& wish) {
      const bool is_met = wish.demand * weights <= left * wish.weight;
      if (is_met) {
        grant(wish, wish.demand);
        left -= wish.demand;
        weights -= wish.weight;
      }
      return is_met;
    });
  }
  std::ranges::for_each(constraints_, [&](const Wish& wish) { grant(wish, left * (wish.weight / weights)); });
  return true;
}

bool ShareTracker::can_meet_all_demand() const {
  for (std::size_t r = 0; r < size(); ++r) {
    for (std::size_t group = 0; group < demand_.size() && bounds_[r] != unbounded; ++group) {
      if (demand_[group][r] > (group < groups_.size() ? group_capacities_[group][r] : bounds_[r])) {
        return false;
      }
    }
  }
  return quotas_.empty() && wanting_more_ == 0;
}

void ShareTracker::meet_demand(Party& party) {
  fill_leaves(party);
  for (WorkKind& kind : party.kinds) {
    for (const std::size_t r : kind.resources) {
      kind.leaf.entitled[r] = kind.leaf.running[r] + kind.leaf.waiting[r];
      party.claimant.entitled[r] += kind.leaf.entitled[r];
    }
  }
}

bool ShareTracker::carry_on() {
  if (!single_grants_.empty()) {
    return false;
  }
  std::ranges::for_each(changed_, [&](Party* party) { carried_.update(*party, unsettled_for_.from); });
  if (!carried_.holds_through(unsettled_for_)) {
    return false;
  }
  in_steps_from_ = std::min(in_steps_from_, unsettled_for_.from);
  return true;
}

void ShareTracker::divide() {
  // So few cost little.
  constexpr std::size_t few_even_tenants = 64;
  constexpr std::size_t few_kinds = 16;
  const bool is_beyond_exact_work = work_ >= static_cast<std::uint64_t>(exact_work_);
  for (Party* party : changed_) {
    if (!party->is_listed) {
      meet_demand(*party);
    }
  }
  can_carry_on_ = false;
  if ((!is_beyond_exact_work || active_.size() <= few_even_tenants) && fill_evenly()) {
    work_ += active_.size() / 32;  // it is that much quicker
    return;
  }
  claimants_.clear();
  for (Party* party : active_) {
    if (party->has_stale_leaves) {
      fill_leaves(*party);
    }
    for (WorkKind& kind : party->kinds) {
      if (kind.is_active) {
        claimants_.push_back(&kind.leaf);
      }
    }
  }
  for (auto& [role, node] : quotas_) {
    roles_.at(role).guaranteed = 0;
  }
  divider_.divide(claimants_, bounds_, group_capacities_);
  work_ += claimants_.size();
  if (is_beyond_exact_work && claimants_.size() > few_kinds && quotas_.empty() && wanting_more_ == 0) {
    carried_.begin(active_, bounds_, group_capacities_, demand_, unsettled_for_.from);
    can_carry_on_ = true;
  }
}

void ShareTracker::round_entitlement(Party& party) const {
  for (std::size_t r = 0; r < size(); ++r) {
    const double entitled = std::floor(party.claimant.entitled[r] + party.by_quota[r] + 0.5) + party.set_apart[r];
    party.is_unsettled |= std::exchange(party.entitled[r], entitled) != entitled;
  }
}

void ShareTracker::settle() {
  changed_.swap(unsettled_);
  unsettled_.clear();
  std::ranges::for_each(changed_, [&](Party* party) { unlist_if_idle(*party); });
  const bool was_all_demand_met = std::exchange(is_all_demand_met_, can_meet_all_demand());
  bool may_change_all = false;
  if (is_all_demand_met_) {
    may_change_all = !was_all_demand_met;
    can_carry_on_ = false;
    std::ranges::for_each(changed_, [&](Party* party) { meet_demand(*party); });
    for (auto party = active_.begin(); may_change_all && party != active_.end(); ++party) {
      meet_demand(**party);
    }
  } else if (can_carry_on_ ? !carry_on() : !changed_.empty()) {
    divide();
    may_change_all = true;
  }
  for (auto party = active_.begin(); may_change_all && party != active_.end(); ++party) {
    if (!(*party)->is_unsettled) {
      round_entitlement(**party);
      if ((*party)->is_unsettled) {
        changed_.push_back(*party);
      }
    }
  }
  for (Party* party : changed_) {
    round_entitlement(*party);
    party->is_unsettled = false;
  }
  unsettled_for_.from = unsettled_for_.to;
}

void ShareTracker::unsettle_all() {
  can_carry_on_ = false;
  std::ranges::for_each(active_, [&](Party* party) { list(*party); });
}

void ShareTracker::weigh(Party& party) const {
  // A role's own work competes with its subroles at a weight of 1; the role's weight acts one level up.
  const Weight weight = by_ == Level::user ? policy_.weight_of(UserId(party.name), {}) : Weight();
  party.claimant.weight = static_cast<double>(weight.millionths) / 1e6;
}

void ShareTracker::weigh(const RoleId& role, Claimant& node) {
  const auto found = policy_.roles.find(role);
  const RolePolicy settings = found == policy_.roles.end() ? RolePolicy() : found->second;
  node.weight = static_cast<double>(settings.weight.millionths) / 1e6;
  node.has_quota = !settings.guarantee.empty() || !settings.limit.empty();
  node.parent = parent_node_of(role);
  meet(settings.guarantee);
  node.resize(size());
  node.guarantee = vector_of(settings.guarantee);
  std::ranges::fill(node.limit, unbounded);
  for (const auto& [name, amount] : settings.limit) {
    const std::size_t r = number_of(name);
    node.limit[r] = static_cast<double>(amount.thousandths());
  }
  if (node.has_quota) {
    quotas_.emplace_back(role, &node);
  }
}

void ShareTracker::set_policy(Policy policy) {
  unsettle_all();
  policy_ = std::move(policy);
  ++policies_set_;
  quotas_.clear();
  for (auto& [role, node] : roles_) {
    weigh(role, node);
  }
  for (Party& party : parties_) {
    weigh(party);
  }
}

void ShareTracker::set_capacity(const Resources& cluster, const Resources& available, std::vector<NodeGroup> groups) {
  unsettle_all();
  cluster_ = cluster;
  meet(cluster);
  capacity_ = vector_of(available);
  bounds_ = vector_of(cluster);
  for (std::size_t r = 0; r < size(); ++r) {
    bounds_[r] = bounds_[r] > 0 || cluster.empty() ? capacity_[r] : unbounded;
  }
  if (groups.empty() && groups_.empty()) {
    return;
  }
  groups_ = std::move(groups);
  group_capacities_.clear();
  std::ranges::transform(groups_, std::back_inserter(group_capacities_),
                         [&](const NodeGroup& group) { return vector_of(group.capacity); });
  demand_.assign(groups_.size() + 1, {});
  std::ranges::for_each(demand_, [&](Sums& sums) { sums.resize(size()); });
  for (Party& party : parties_) {
    for (WorkKind& kind : party.kinds) {
      place(kind);
      std::ranges::for_each(
          kind.resources, [&](std::size_t r) { count_demand(kind, r, kind.running.exact(r) + kind.waiting.exact(r)); });
    }
  }
}

void ShareTracker::place(WorkKind& kind) const {
  kind.leaf.groups.clear();
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    if (groups_[group].partitions.contains(kind.partition)) {
      kind.leaf.groups.push_back(group);
    }
  }
}

WorkKind& ShareTracker::kind_of(Party& party, const Name& partition, const Resources& amounts) {
  needed_.clear();
  for (const auto& [kind, amount] : amounts) {
    if (const std::size_t r = number_of(kind.plain()); needed_.empty() || needed_.back() != r) {
      needed_.push_back(r);
    }
  }
  for (WorkKind& kind : party.kinds) {
    if (kind.partition == partition && kind.resources == needed_) {
      return kind;
    }
  }
  WorkKind& kind = party.kinds.emplace_back(WorkKind{partition, needed_});
  kind.resize(size());
  kind.leaf.parent = &party.claimant;
  place(kind);
  return kind;
}

// A flattened role with a quota stays above its children, since the quota is of them all.
Claimant* ShareTracker::parent_node_of(const RoleId& role) {
  const auto is_passed_over = [&](const RoleId& above) {
    const auto found = policy_.roles.find(above);
    return found != policy_.roles.end() && found->second.flatten && found->second.guarantee.empty() &&
           found->second.limit.empty();
  };
  RoleId parent = parent_of(role);
  while (!parent.empty() && is_passed_over(parent)) {
    parent = parent_of(parent);
  }
  return parent.empty() ? nullptr : &roles_.at(parent);
}

Claimant& ShareTracker::node_of(const RoleId& role) {
  const auto [place, is_new] = roles_.try_emplace(role);
  if (is_new) {
    if (const RoleId parent = parent_of(role); !parent.empty()) {
      node_of(parent);
      has_nested_roles_ = true;
    }
    weigh(role, place->second);
  }
  return place->second;
}

Party& ShareTracker::party(const UserId& user, const RoleId& role, const FrameworkId& framework) {
  const Name& name = by_ == Level::role ? role.name() : by_ == Level::user ? user.name() : framework.name();
  Party*& party = by_name_[name];
  if (party == nullptr) {
    party = &parties_.emplace_back(Party{name, parties_.size()});
    party->resize(size());
    party->claimant.parent = by_ == Level::role ? &node_of(role) : nullptr;
    weigh(*party);
  }
  if (notes_members) {
    party->members.emplace(role, user);
  }
  return *party;
}

void ShareTracker::list(Party& party) {
  party.has_stale_leaves = true;
  if (!party.is_listed) {
    party.is_listed = true;
    party.place_in_list = active_.size();
    active_.push_back(&party);
  }
  if (!std::exchange(party.is_unsettled, true)) {
    unsettled_.push_back(&party);
  }
}

void ShareTracker::count_demand(const WorkKind& kind, std::size_t resource, Int128 thousandths) {
  demand_.back().add(resource, thousandths);
  std::ranges::for_each(kind.leaf.groups, [&](std::size_t group) { demand_[group].add(resource, thousandths); });
}

void ShareTracker::change(Party& party, Sums Party::*figure, const Resources& amounts, TaskCount times,
                          const Name& partition) {
  const bool is_shared_out = figure == &Party::use || figure == &Party::waiting;
  WorkKind* const work = is_shared_out ? &kind_of(party, partition, amounts) : nullptr;
  for (const auto& [kind, amount] : amounts) {
    const std::size_t r = number_of(kind.plain());
    const Int128 thousandths = Int128{amount.thousandths()} * times;
    (party.*figure).add(r, thousandths);
    if (work != nullptr) {
      (figure == &Party::use ? work->running : work->waiting).add(r, thousandths);
      work->has_changed = true;
      count_demand(*work, r, thousandths);
    } else if (figure == &Party::set_apart) {
      party.use.add(r, thousandths);
    } else if (figure == &Party::offered) {
      offered_.add(r, thousandths);
    }
    if (kind.is_revocable() && figure != &Party::waiting && figure != &Party::barred) {
      party.revocable.add(r, thousandths);
    }
  }
  list(party);
}

void ShareTracker::change_undivided(Party& party, Sums Party::*figure, const Resources& amounts, TaskCount times) {
  for (const auto& [kind, amount] : amounts) {
    const std::size_t r = number_of(kind.plain());
    (party.*figure).add(r, Int128{amount.thousandths()} * times);
  }
  list(party);
}

Vector& ShareTracker::entitlement_by_quota(Party& party) {
  list(party);
  return party.by_quota;
}

void ShareTracker::change_wanting_more(Party& party, int change) {
  can_carry_on_ = false;
  party.wanting_more += change;
  wanting_more_ += change;
  list(party);
}

void ShareTracker::note_single_grant(const Party& party, const Resources& amounts) {
  const Vector granted = vector_of(amounts);
  const auto before = [&](std::size_t r) { return party.use[r] + party.offered[r]; };
  const auto after = [&](std::size_t r) { return granted[r] + before(r); };
  single_grants_.push_back({&party, dominant_share(before), dominant_share(after)});
}

}  // namespace fairledger::audit
