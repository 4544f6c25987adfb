#include "replay/audit/scene.h"

#include <algorithm>
#include <cmath>

#include "allocator/role_path.h"

namespace fairledger::audit {

std::size_t Scene::number_of(const Kind& name) {
  const auto number = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
  if (number == max_resources) {
    refuse("fair shares are worked out for at most {} resources, and this history has more", max_resources);
  }
  if (number == names_.size()) {
    names_.push_back(name);
  }
  return number;
}

Vector Scene::vector_of(const Resources& amounts) {
  Vector vector{};
  for (const auto& [kind, amount] : amounts) {
    vector[number_of(kind.plain())] += static_cast<double>(amount.thousandths());
  }
  return vector;
}

double Scene::dominant_share(const Vector& amounts) const {
  double share = 0;
  for (std::size_t r = 0; r < size(); ++r) {
    share = capacity_[r] > 0 ? std::max(share, amounts[r] / capacity_[r]) : share;
  }
  return share;
}

void Scene::advance(Instant time) {
  if (time <= now_) {
    return;
  }
  if (const Period stretch = Period{now_, time}.clipped_to(period_); !stretch.empty()) {
    std::erase_if(active_, [&](Party* party) {
      party->is_listed = party->wanting_more > 0;
      for (std::size_t r = 0; r < size(); ++r) {
        party->is_listed |= party->use[r] > 0 || party->waiting[r] > 0 || party->offered[r] > 0;
        party->entitled[r] = 0;
      }
      return !party->is_listed;
    });
    watcher_(stretch);
  }
  single_grants_.clear();
  now_ = time;
}

// One that wants more would take the whole cluster, in the proportions of what it has.
void Scene::set_demand(Party& party) const {
  Vector& demand = party.claimant.demand;
  for (std::size_t r = 0; r < size(); ++r) {
    demand[r] = party.use[r] + party.waiting[r];
  }
  const double share = party.wanting_more > 0 ? dominant_share(demand) : 1;
  for (std::size_t r = 0; share < 1 && r < size(); ++r) {
    demand[r] = share > 0 ? demand[r] / share : capacity_[r];
  }
}

void Scene::settle() {
  claimants_.clear();
  for (Party* party : active_) {
    set_demand(*party);
    claimants_.push_back(&party->claimant);
  }
  divider_.divide(claimants_, capacity_, size());
  for (Party* party : active_) {
    for (std::size_t r = 0; r < size(); ++r) {
      party->entitled[r] = std::floor(party->claimant.entitled[r] + 0.5);
    }
  }
}

void Scene::weigh(Party& party) const {
  // A role's own work competes with its subroles at a weight of 1; the role's weight acts one level up.
  const Weight weight = by_ == Level::user ? policy_.weight_of(UserId(party.name), {}) : Weight();
  party.claimant.weight = static_cast<double>(weight.millionths) / 1e6;
}

void Scene::weigh(const RoleId& role, Claimant& node) {
  const auto found = policy_.roles.find(role);
  const RolePolicy settings = found == policy_.roles.end() ? RolePolicy() : found->second;
  node.weight = static_cast<double>(settings.weight.millionths) / 1e6;
  node.has_quota = !settings.guarantee.empty() || !settings.limit.empty();
  node.guarantee = vector_of(settings.guarantee);
  node.limit.fill(unbounded);
  for (const auto& [name, amount] : settings.limit) {
    node.limit[number_of(name)] = static_cast<double>(amount.thousandths());
  }
  if (node.has_quota) {
    quotas_.emplace_back(role, &node);
  }
}

void Scene::set_policy(Policy policy) {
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

void Scene::set_capacity(const Resources& capacity) { capacity_ = vector_of(capacity); }

Claimant& Scene::node_of(const RoleId& role) {
  const auto [place, is_new] = roles_.try_emplace(role);
  if (is_new) {
    const RoleId parent = parent_of(role);
    place->second.parent = parent.empty() ? nullptr : &node_of(parent);
    weigh(role, place->second);
  }
  return place->second;
}

Party& Scene::party(const Tenant& tenant) {
  const Name& name = by_ == Level::role   ? tenant.role.name()
                     : by_ == Level::user ? tenant.user.name()
                                          : tenant.framework.name();
  Party*& party = by_name_[name];
  if (party == nullptr) {
    party = &parties_.emplace_back(Party{name, parties_.size()});
    party->claimant.parent = by_ == Level::role ? &node_of(tenant.role) : nullptr;
    weigh(*party);
  }
  return *party;
}

void Scene::list(Party& party) {
  if (!std::exchange(party.is_listed, true)) {
    active_.push_back(&party);
  }
}

void Scene::change(Party& party, Vector Party::*figure, const Resources& amounts, double sign) {
  for (const auto& [kind, amount] : amounts) {
    const std::size_t r = number_of(kind.plain());
    (party.*figure)[r] += sign * static_cast<double>(amount.thousandths());
    if (kind.is_revocable() && figure != &Party::waiting) {
      party.revocable[r] += sign * static_cast<double>(amount.thousandths());
    }
  }
  list(party);
}

void Scene::change_wanting_more(Party& party, int change) {
  party.wanting_more += change;
  list(party);
}

void Scene::note_single_grant(const Party& party, const Resources& amounts) {
  Vector after = vector_of(amounts);
  Vector before{};
  for (std::size_t r = 0; r < size(); ++r) {
    before[r] = party.use[r] + party.offered[r];
    after[r] += before[r];
  }
  single_grants_.push_back({&party, dominant_share(before), dominant_share(after)});
}

ResourceTime Totals::named(const Scene& scene) const {
  ResourceTime totals;
  for (std::size_t r = 0; r < scene.size(); ++r) {
    totals.add(scene.names()[r], AmountTime{counts[r]});
  }
  return totals;
}

}  // namespace fairledger::audit
