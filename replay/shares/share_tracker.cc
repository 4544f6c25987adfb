#include "replay/shares/share_tracker.h"

#include <algorithm>
#include <cmath>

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
    }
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
  constexpr std::size_t few_tenants = 64;
  constexpr std::size_t tenants_for_each_stretch = 16;  // so that most tenants do not change within a step
  if (const Period stretch = Period{now_, time}.clipped_to(period_); !stretch.empty()) {
    work_ += active_.size();
    const bool is_exact =
        work_ <= static_cast<std::uint64_t>(exact_work_) || active_.size() <= few_tenants || !single_grants_.empty();
    if (is_exact && stretches_in_step_ == 0) {
      watcher_(stretch);
    } else {
      step_ = {stretches_in_step_ == 0 ? stretch.from : step_.from, stretch.to};
      ++stretches_in_step_;
      in_steps_from_ = std::min(in_steps_from_, step_.from);
      if (stretches_in_step_ * tenants_for_each_stretch >= active_.size() || time >= period_.to) {
        end_step();
      }
    }
  }
  single_grants_.clear();
  now_ = time;
}

void ShareTracker::end_step() {
  if (stretches_in_step_ > 0) {
    averages_.end_step(step_.length(), [&] { watcher_(step_); });
    stretches_in_step_ = 0;
    unlist_idle();
  }
}

void ShareTracker::unlist_idle() {
  std::erase_if(active_, [&](Party* party) {
    for (std::size_t r = 0; r < size(); ++r) {
      if (party->use[r] > 0 || party->waiting[r] > 0 || party->barred[r] > 0 || party->offered[r] > 0) {
        return false;
      }
    }
    party->is_listed = party->wanting_more > 0;
    return !party->is_listed;
  });
}

// One that wants more would take the whole cluster, in the proportions of what it has.
void ShareTracker::add_leaves(Party& party) {
  const double share =
      party.wanting_more > 0 ? dominant_share([&](std::size_t r) { return party.use[r] + party.waiting[r]; }) : 1;
  WorkKind* const anything = share == 0 ? &kind_of(party, {}, {}) : nullptr;
  std::ranges::fill(party.claimant.entitled, 0);
  for (WorkKind& kind : party.kinds) {
    kind.is_active = false;
    for (std::size_t r = 0; r < size(); ++r) {
      double waiting = &kind == anything ? capacity_[r] : kind.waiting[r];
      if (share > 0 && share < 1) {
        waiting = (kind.running[r] + waiting) / share - kind.running[r];
      }
      kind.leaf.running[r] = kind.running[r];
      kind.leaf.waiting[r] = waiting;
      kind.is_active |= kind.running[r] > 0 || waiting > 0;
    }
    if (kind.is_active) {
      claimants_.push_back(&kind.leaf);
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
    wish.party->entitled[0] = std::floor(amount + 0.5) + wish.party->set_apart[0];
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

void ShareTracker::settle() {
  if (stretches_in_step_ == 0) {
    unlist_idle();
  }
  if (fill_evenly()) {
    return;
  }
  claimants_.clear();
  std::ranges::for_each(active_, [&](Party* party) { add_leaves(*party); });
  for (auto& [role, node] : quotas_) {
    roles_.at(role).guaranteed = 0;
  }
  divider_.divide(claimants_, bounds_, group_capacities_);
  for (Party* party : active_) {
    for (std::size_t r = 0; r < size(); ++r) {
      party->entitled[r] = std::floor(party->claimant.entitled[r] + 0.5) + party->set_apart[r];
    }
  }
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
  end_step();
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
  end_step();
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
  for (Party& party : parties_) {
    std::ranges::for_each(party.kinds, [&](WorkKind& kind) { place(kind); });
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

Party& ShareTracker::party(const Tenant& tenant) {
  const Name& name = by_ == Level::role   ? tenant.role.name()
                     : by_ == Level::user ? tenant.user.name()
                                          : tenant.framework.name();
  Party*& party = by_name_[name];
  if (party == nullptr) {
    party = &parties_.emplace_back(Party{name, parties_.size()});
    party->resize(size());
    party->claimant.parent = by_ == Level::role ? &node_of(tenant.role) : nullptr;
    weigh(*party);
  }
  if (notes_members) {
    party->members.emplace(tenant.role, tenant.user);
  }
  return *party;
}

void ShareTracker::list(Party& party) {
  if (!party.is_listed) {
    party.is_listed = true;
    active_.push_back(&party);
  }
}

void ShareTracker::add(Sums& sums, std::size_t resource, Int128 thousandths) {
  sums.add(resource, thousandths);
  if (stretches_in_step_ > 0) {
    averages_.note(sums, resource, thousandths, step_.length());
  }
}

void ShareTracker::change(Party& party, Sums Party::*figure, const Resources& amounts, TaskCount times,
                          const Name& partition) {
  const bool is_shared_out = figure == &Party::use || figure == &Party::waiting;
  WorkKind* const work = is_shared_out ? &kind_of(party, partition, amounts) : nullptr;
  for (const auto& [kind, amount] : amounts) {
    const std::size_t r = number_of(kind.plain());
    const Int128 thousandths = Int128{amount.thousandths()} * times;
    add(party.*figure, r, thousandths);
    if (work != nullptr) {
      add(figure == &Party::use ? work->running : work->waiting, r, thousandths);
    } else if (figure == &Party::set_apart) {
      add(party.use, r, thousandths);
    }
    if (kind.is_revocable() && figure != &Party::waiting && figure != &Party::barred) {
      add(party.revocable, r, thousandths);
    }
  }
  list(party);
}

void ShareTracker::change_wanting_more(Party& party, int change) {
  end_step();
  party.wanting_more += change;
  list(party);
}

void ShareTracker::note_single_grant(const Party& party, const Resources& amounts) {
  end_step();
  const Vector granted = vector_of(amounts);
  const auto before = [&](std::size_t r) { return party.use[r] + party.offered[r]; };
  const auto after = [&](std::size_t r) { return granted[r] + before(r); };
  single_grants_.push_back({&party, dominant_share(before), dominant_share(after)});
}

ResourceTime Totals::named(const ShareTracker& tracker) const {
  ResourceTime totals;
  for (std::size_t r = 0; r < totals_.size(); ++r) {
    totals.add(tracker.names()[r], totals_[r]);
  }
  return totals;
}

}  // namespace fairledger::audit
