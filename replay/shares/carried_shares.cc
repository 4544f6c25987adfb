#include "replay/shares/carried_shares.h"

#include <functional>

namespace fairledger::audit {
namespace {

// By Figures: the drift that is tolerated on average, as a part of a figure. A drift has either sign, and mostly
// cancels over time, so the error is less; `./dev bench month` measures it.
constexpr std::array parts_of_figures{0.2, 0.02, 0.01};
constexpr double least_drift = 0.0002;
constexpr double near = 0.02;  // a use so near to its entitlement, or a share to its level, may cross it
constexpr double longest_saving_s = 600;

double seconds_of(Duration length) { return std::chrono::duration<double>(length).count(); }

bool wants_more(const WorkKind& kind) {
  return std::ranges::any_of(kind.resources, [&](std::size_t r) {
    return kind.leaf.entitled[r] < (kind.running[r] + kind.waiting[r]) * (1 - 1e-9);
  });
}

}  // namespace

CarriedShares::CarriedShares(Divider& divider, Figures figures)
    : divider_(divider),
      most_drift_(parts_of_figures.at(static_cast<std::size_t>(figures))),
      sides_(figures == Figures::all ? 2 : 1) {}

double CarriedShares::share_of(const Vector& amounts) const {
  double share = 0;
  for (std::size_t r = 0; r < share_per_amount_.size(); ++r) {
    share = std::max(share, amounts[r] * share_per_amount_[r]);
  }
  return share;
}

void CarriedShares::for_each_pool(const Claimant& leaf, std::size_t resource, const auto& visit) {
  const std::size_t resources = share_per_amount_.size();
  std::ranges::for_each(leaf.groups, [&](std::size_t group) { visit(pools_[group * resources + resource]); });
  visit(pools_[pools_.size() - resources + resource]);
}

void CarriedShares::join(Claimant& node) {
  Drift& drift = node.drift;
  if (std::exchange(drift.begun_in, step_) != step_) {
    if (!divider_.has_divided(node)) {
      std::ranges::fill(node.entitled, 0);
    }
    drift.share_at_division = share_of(node.entitled);
    drift.contended.assign(node.entitled.size(), 0);
    drift.contended_share = drift.unsure_share = 0;
    drift.is_contended = false;
    drift.most = 1;
    drift.tolerated = most_drift_;
  }
}

// A shortfall or an excess is a difference, so the smaller it is beside the entitlement, the less that may drift.
double CarriedShares::tolerated_by_gaps(const Party& party, const Exposed& exposed, Instant now) {
  gaps_.resize(std::max(gaps_.size(), party.index + 1));
  auto& [since, by_resource] = gaps_[party.index];
  if (exposed.empty() && since == never) {
    return most_drift_;
  }
  const double length = since == never ? 0 : seconds_of(now - since);
  since = exposed.empty() ? never : now;
  by_resource.resize(party.entitled.size());
  double tolerated = most_drift_;
  for (std::size_t r = 0; r < by_resource.size(); ++r) {
    const double entitled = party.claimant.entitled[r];
    const double use = party.use[r] - party.set_apart[r];
    double can_move = 0;
    std::ranges::for_each(exposed, [&](const WorkKind* kind) { can_move += kind->leaf.entitled[r]; });
    for (std::size_t side = 0; side < sides_; ++side) {
      Gaps& gaps = by_resource[r].at(side);
      gaps.seconds += gaps.now >= 0 ? length : 0;
      gaps.sum += gaps.now >= 0 ? gaps.now * length : 0;
      const bool can_be = can_move > 0 && (side == 0 ? party.waiting[r] : use) > 0;
      const double gap = can_be ? (side == 0 ? entitled - use : use - entitled) / can_move : -1;
      gaps.now = gap > -near ? std::clamp(gap, 0.0, 1.0) : -1;
      if (gaps.now >= 0) {
        tolerated =
            std::min(tolerated, most_drift_ * std::max(gaps.now, gaps.seconds > 0 ? gaps.sum / gaps.seconds : 0));
      }
    }
  }
  return std::max(tolerated, least_drift);
}

void CarriedShares::set_tolerance(Party& party, Instant now) {
  Exposed exposed;
  for (const WorkKind& kind : party.kinds) {
    const bool is_contended = kind.leaf.drift.begun_in == step_ && kind.leaf.drift.is_contended;
    if (kind.is_active && (is_contended || !is_below_its_level(kind.leaf, 1 + near))) {
      exposed.push_back(&kind);
    }
  }
  const double tolerated = tolerated_by_gaps(party, exposed, now);
  double most = unbounded;
  if (const double watched = watched_part_ * share_of(party.claimant.entitled); watched > 0 && !exposed.empty()) {
    most = std::max(std::abs(share_of(party.use.nearest()) / watched - 1) / 2, least_drift);
  }
  if (tolerated >= most_drift_ && most >= 1) {
    return;
  }
  const auto lower = [&](Drift& drift) {
    drift.tolerated = std::min(drift.tolerated, tolerated);
    drift.most = std::min(drift.most, most);
  };
  for (Claimant* node = &party.claimant; node != nullptr; node = node->parent) {
    join(*node);
    lower(node->drift);
  }
  for (const WorkKind* kind : exposed) {
    for (const std::size_t r : kind->resources) {
      for_each_pool(kind->leaf, r, [&](Pool& pool) { lower(pool.drift); });
    }
  }
}

void CarriedShares::begin_pools(const Vector& capacity, const std::vector<Vector>& groups,
                                const std::vector<Sums>& demand) {
  const std::size_t resources = capacity.size();
  pools_.resize((groups.size() + 1) * resources);
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    const std::size_t r = index % resources;
    const std::size_t group = index / resources;
    Pool& pool = pools_[index];
    pool.capacity = group < groups.size() && capacity[r] != unbounded ? groups[group][r] : capacity[r];
    pool.entitled = demand[group][r];
    pool.contended = 0;
    pool.has_run_out = false;
    pool.drift.tolerated = most_drift_;
    pool.drift.most = 1;
  }
  for (const Divider::Column& shortage : divider_.shortages()) {
    pools_[shortage.group.value_or(groups.size()) * resources + shortage.resource].has_run_out = true;
  }
}

void CarriedShares::begin(const std::vector<Party*>& parties, const Vector& capacity, const std::vector<Vector>& groups,
                          const std::vector<Sums>& demand, Instant now) {
  ++step_;

  drifting_.clear();
  share_per_amount_.resize(capacity.size());
  std::ranges::transform(capacity, share_per_amount_.begin(), [](double whole) { return whole > 0 ? 1 / whole : 0; });
  begin_pools(capacity, groups, demand);
  for (Party* party : parties) {
    for (auto kind = party->kinds.begin(); !party->claimant.is_early && kind != party->kinds.end(); ++kind) {
      if (!kind->is_active || !wants_more(*kind)) {
        continue;
      }
      const Vector& entitled = kind->leaf.entitled;
      for (Claimant* node = &kind->leaf; node != nullptr; node = node->parent) {
        join(*node);
        node->drift.is_contended = true;
        for (const std::size_t r : kind->resources) {
          node->drift.contended[r] += entitled[r];
          node->drift.contended_share =
              std::max(node->drift.contended_share, node->drift.contended[r] * share_per_amount_[r]);
        }
      }
      for (const std::size_t r : kind->resources) {
        for_each_pool(kind->leaf, r, [&](Pool& pool) {
          pool.entitled -= kind->running[r] + kind->waiting[r] - entitled[r];
          pool.contended += entitled[r];
        });
      }
    }
    if (!party->claimant.is_early) {
      set_tolerance(*party, now);
    }
  }
}

// It grows by what it runs and then by what waits, as in a division.
void CarriedShares::entitle(WorkKind& kind) const {
  Claimant& leaf = kind.leaf;
  leaf.running = kind.running.nearest();
  double of_running = 1;
  double of_waiting = 1;
  for (auto r = kind.resources.begin(); leaf.drift.is_contended && r != kind.resources.end(); ++r) {
    if (share_per_amount_[*r] > 0) {
      const double most = leaf.drift.share_at_division / share_per_amount_[*r];
      of_running = kind.running[*r] > most ? std::min(of_running, most / kind.running[*r]) : of_running;
      of_waiting = kind.running[*r] + kind.waiting[*r] > most
                       ? std::min(of_waiting, (most - kind.running[*r]) / kind.waiting[*r])
                       : of_waiting;
    }
  }
  kind.is_active = false;
  for (const std::size_t r : kind.resources) {
    leaf.entitled[r] = kind.running[r] * of_running + kind.waiting[r] * std::max(of_waiting, 0.0);
    kind.is_active |= kind.running[r] + kind.waiting[r] > 0;
  }
}

// Whether the leaf would have got all this, times the margin, before anything that it needs ran out.
bool CarriedShares::is_below_its_level(const Claimant& leaf, double margin) {
  for (std::size_t index = 0; index < divider_.shortages().size(); ++index) {
    const Divider::Column& shortage = divider_.shortages()[index];
    if (leaf.entitled[shortage.resource] == 0 ||
        (shortage.group && std::ranges::count(leaf.groups, *shortage.group) == 0)) {
      continue;
    }
    const Claimant* node = &leaf;
    const auto held_back_its_children = [&](const Claimant& each) {
      return divider_.has_divided(each) && index < each.levels.size() && each.children.size() > 1;
    };
    while (node->parent != nullptr && !held_back_its_children(*node->parent)) {
      node = node->parent;
    }
    const auto& levels = (node->parent == nullptr ? divider_.root() : *node->parent).levels;
    if (index < levels.size() && share_of(node->entitled) * margin > levels[index] * node->weight) {
      return false;
    }
  }
  return true;
}

void CarriedShares::set(Drift& drift, double part) {
  drift.part = part;
  if (part > 0 && std::exchange(drift.listed_in, step_) != step_) {
    drifting_.push_back(&drift);
  }
}

void CarriedShares::update(Party& party, Instant now) {
  for (Claimant* node = &party.claimant; node != nullptr; node = node->parent) {
    join(*node);
  }
  for (WorkKind& kind : party.kinds) {
    if (!std::exchange(kind.has_changed, false)) {
      continue;
    }
    join(kind.leaf);
    change_ = kind.leaf.entitled;
    entitle(kind);
    for (const std::size_t r : kind.resources) {
      const double change = kind.leaf.entitled[r] - change_[r];
      for (Claimant* node = &party.claimant; node != nullptr; node = node->parent) {
        node->entitled[r] += change;
      }
      for_each_pool(kind.leaf, r, [&](Pool& pool) {
        pool.entitled += change;
        const double over = pool.entitled - pool.capacity;
        const double beyond_rounding = (pool.has_run_out ? std::abs(over) : over) - 1e-9 * pool.entitled;
        set(pool.drift, beyond_rounding <= 0 ? 0 : (pool.has_run_out ? beyond_rounding / pool.contended : unbounded));
      });
    }
    Drift& own = kind.leaf.drift;
    const double growth = share_of(kind.leaf.entitled) - own.share_at_division;
    const double unsure = growth > 1e-12 && !is_below_its_level(kind.leaf, 1) ? growth : 0;
    party.claimant.drift.unsure_share += unsure - std::exchange(own.unsure_share, unsure);
  }
  set_tolerance(party, now);
  for (Claimant* node = &party.claimant; node != nullptr; node = node->parent) {
    Drift& drift = node->drift;
    const double share = share_of(node->entitled);
    const double moved =
        drift.is_contended ? std::abs(share - drift.share_at_division) / std::max(drift.contended_share, 1e-9) : 0;
    set(drift, std::max(moved, drift.unsure_share > 1e-12 ? drift.unsure_share / share : 0));
  }
}

bool CarriedShares::holds_through(const Period& stretch) {
  const double length = seconds_of(stretch.length());
  const auto allowance_of = [&](const Drift& drift) {
    const double saved =
        drift.allowance_at == never ? 0 : drift.allowance_s + seconds_of(stretch.from - drift.allowance_at);
    return std::min(saved, longest_saving_s) + (1 - drift.part / drift.tolerated) * length;
  };
  for (Drift* drift : drifting_) {
    drift->allowance_at = std::min(drift->allowance_at, stretch.from);
    if (allowance_of(*drift) < 0 || (watched_part_ > 0 && drift->part > drift->most)) {
      return false;
    }
  }
  for (Drift* drift : drifting_) {
    drift->allowance_s = allowance_of(*drift);
    drift->allowance_at = stretch.to;
  }
  return true;
}

}  // namespace fairledger::audit
