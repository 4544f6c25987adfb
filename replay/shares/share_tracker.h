#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>

#include "ledger/history/tenant.h"
#include "ledger/period.h"
#include "replay/exactness.h"
#include "replay/shares/carried_shares.h"
#include "replay/shares/party.h"

namespace fairledger::audit {

// Who uses, holds and wants what, through time. A feed makes the changes, and a watcher sees the stretches between.
class ShareTracker {
 public:
  // The parties' entitlements, and which of them are active, are worked out only when it asks, by settle(). Beyond
  // `exact_work`, they are carried on from the last division for as long as they can hardly have moved.
  using Watcher = std::function<void(const Period& stretch)>;

  ShareTracker(Level by, const Period& period, Watcher watcher, ExactWork exact_work = ExactWork::all,
               Figures figures = Figures::all)
      : by_(by),
        period_(period),
        watcher_(std::move(watcher)),
        exact_work_(exact_work),
        unsettled_for_{period.from, period.from},
        carried_(divider_, figures) {}

  void advance(Instant time);

  void set_policy(Policy policy);
  // `available` is without the nodes that are out.
  void set_capacity(const Resources& cluster, const Resources& available, std::vector<NodeGroup> groups = {});
  Party& party(const UserId& user, const RoleId& role, const FrameworkId& framework);
  Party& party(const Tenant& tenant) { return party(tenant.user, tenant.role, tenant.framework); }
  // `times` may be negative.
  void change(Party& party, Sums Party::*figure, const Resources& amounts, TaskCount times, const Name& partition = {});
  // For work that takes no part in the division, and whose entitlement the feed sets.
  void change_undivided(Party& party, Sums Party::*figure, const Resources& amounts, TaskCount times);
  Vector& entitlement_by_quota(Party& party);
  void change_wanting_more(Party& party, int change);
  // One offer of one chunk is about to be added to the party. It is remembered until the next stretch has been seen.
  void note_single_grant(const Party& party, const Resources& amounts);

  // Steps will not hide that a party's use crosses this part of its entitlement.
  void watch_for(double part) { carried_.watch_for(part); }

  void settle();

  struct SingleGrant {
    const Party* party;
    double share_before;
    double share_after;
  };

  Level by() const { return by_; }
  const Period& period() const { return period_; }
  const std::deque<Party>& parties() const { return parties_; }
  // Those that use, hold or want something.
  const std::vector<Party*>& active() const { return active_; }
  // Those whose figures the last settle() may have changed, or that have changed since the one before it.
  const std::vector<Party*>& changed() const { return changed_; }
  bool has_offers() const {
    return std::ranges::any_of(offered_.nearest(), [](double sum) { return sum > 0; });
  }
  // The roles that have a guarantee or a limit, where the audit is by role.
  const std::vector<std::pair<RoleId, const Claimant*>>& quotas() const { return quotas_; }
  const std::vector<SingleGrant>& single_grants() const { return single_grants_; }
  const std::vector<Kind>& names() const { return names_; }
  std::size_t size() const { return names_.size(); }
  // Of the nodes that are not out.
  const Vector& capacity() const { return capacity_; }
  const Resources& cluster() const { return cluster_; }
  const Policy& policy() const { return policy_; }
  std::uint64_t policies_set() const { return policies_set_; }
  // Where it first carried entitlements on, or never.
  Instant in_steps_from() const { return in_steps_from_; }

  // Resources that it has not met are left out.
  Vector vector_of(const Resources& amounts) const;
  // The largest part of the capacity, over `amount_of(resource)`.
  double dominant_share(const std::invocable<std::size_t> auto& amount_of) const {
    double share = 0;
    for (std::size_t r = 0; r < size(); ++r) {
      if (capacity_[r] > 0) {
        share = std::max(share, amount_of(r) / capacity_[r]);
      }
    }
    return share;
  }
  double dominant_share(const Vector& amounts) const {
    return dominant_share([&](std::size_t r) { return amounts[r]; });
  }
  double dominant_share(const Sums& amounts) const { return dominant_share(amounts.nearest()); }

  bool notes_members = false;

 private:
  // A new name gets the next number, and every vector grows.
  std::size_t number_of(const Kind& name);
  void meet(const Resources& amounts);
  Claimant& node_of(const RoleId& role);
  Claimant* parent_node_of(const RoleId& role);
  void weigh(Party& party) const;
  void weigh(const RoleId& role, Claimant& node);
  void list(Party& party);
  void unlist_if_idle(Party& party);
  void unsettle_all();
  void count_demand(const WorkKind& kind, std::size_t resource, Int128 thousandths);
  bool can_meet_all_demand() const;
  void meet_demand(Party& party);
  bool carry_on();
  void divide();
  void round_entitlement(Party& party) const;
  WorkKind& kind_of(Party& party, const Name& partition, const Resources& amounts);
  void place(WorkKind& kind) const;
  void fill_leaves(Party& party);
  bool fill_evenly();

  Level by_;
  Period period_;
  Watcher watcher_;
  ExactWork exact_work_;
  std::uint64_t work_ = 0;
  Period unsettled_for_;  // from the end of the last stretch that was settled to that of the one being seen

  Instant in_steps_from_ = never;
  Instant now_ = Instant::min();
  Policy policy_;
  std::uint64_t policies_set_ = 0;
  std::vector<Kind> names_;
  Resources cluster_;
  Vector capacity_;
  Vector bounds_;  // the same, but unbounded for what binds nobody
  std::vector<NodeGroup> groups_;
  std::vector<Vector> group_capacities_;
  std::vector<std::size_t> needed_;
  std::deque<Party> parties_;
  absl::flat_hash_map<Name, Party*> by_name_;
  std::vector<Party*> active_;
  std::vector<Party*> unsettled_;
  std::vector<Party*> changed_;
  std::vector<Sums> demand_{1};  // in each group of nodes, and last in all
  Sums offered_;
  std::int64_t wanting_more_ = 0;
  bool is_all_demand_met_ = true;  // when it last settled

  std::map<RoleId, Claimant> roles_;
  std::vector<std::pair<RoleId, const Claimant*>> quotas_;
  std::vector<SingleGrant> single_grants_;
  std::vector<Claimant*> claimants_;
  struct Wish {
    double demand;
    double weight;
    Party* party;
  };
  std::vector<Wish> constraints_;
  bool has_nested_roles_ = false;
  Divider divider_;
  CarriedShares carried_;
  bool can_carry_on_ = false;  // the policy and the nodes are as at the last division
};

}  // namespace fairledger::audit
