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
#include "replay/shares/entitlement.h"
#include "replay/shares/sums.h"

namespace fairledger::audit {

// A tenant's work that needs the same resources, in the same partition.
struct WorkKind {
  void resize(std::size_t resources_in_all);

  Name partition;
  std::vector<std::size_t> resources;
  Sums running;
  Sums waiting;
  Claimant leaf;
  bool is_active = false;
};

// Nodes that bound the work of some partitions, since it may use no others.
struct NodeGroup {
  Resources capacity;
  std::set<Name> partitions;
};

// A tenant as an audit sees it at one instant.
struct Party {
  Name name;
  std::size_t index = 0;
  Sums use;
  Sums waiting;    // as far as it is demand
  Sums barred;     // it waits, and could not start on an empty cluster, or is held by a limit
  Sums set_apart;  // the part of use on nodes that are out, to which it is entitled as it is
  Sums offered;
  Sums revocable;        // the part of use and offered that no limit binds
  int wanting_more = 0;  // frameworks that declare no jobs, and take what they get
  Vector entitled;       // in whole thousandths

  std::set<std::pair<RoleId, UserId>> members;  // who has had work in it, if the tracker notes that
  std::list<WorkKind> kinds;
  Claimant claimant;
  bool is_listed = false;

  void resize(std::size_t resources);
  // With `wanting_more`, this is only the part that is known.
  double demand(std::size_t resource) const { return std::max(use[resource] + waiting[resource], entitled[resource]); }
  double shortfall(std::size_t resource) const { return std::max(entitled[resource] - use[resource], 0.0); }
  Int128 exact_entitled(std::size_t resource) const {
    return entitled[resource] == use[resource] ? use.exact(resource) : to_count(entitled[resource]);
  }
  Int128 exact_shortfall(std::size_t resource) const {
    return entitled[resource] > use[resource] ? to_count(entitled[resource]) - use.exact(resource) : 0;
  }
};

// Who uses, holds and wants what, through time. A feed makes the changes, and a watcher sees the stretches between.
class ShareTracker {
 public:
  // The parties' entitlements, and which of them are active, are worked out only when it asks, by settle(). Beyond
  // `exact_work`, it is shown several stretches as one step, with each figure at its average.
  using Watcher = std::function<void(const Period& stretch)>;

  ShareTracker(Level by, const Period& period, Watcher watcher, ExactWork exact_work = ExactWork::all)
      : by_(by), period_(period), watcher_(std::move(watcher)), exact_work_(exact_work) {}

  void advance(Instant time);
  // Shows the watcher what it has not seen. That is needed only where time stops before the end of the period.
  void end_step();
  void set_policy(Policy policy);
  // `available` is without the nodes that are out.
  void set_capacity(const Resources& cluster, const Resources& available, std::vector<NodeGroup> groups = {});
  Party& party(const Tenant& tenant);
  // `times` may be negative.
  void change(Party& party, Sums Party::*figure, const Resources& amounts, TaskCount times, const Name& partition = {});
  void change_wanting_more(Party& party, int change);
  // One offer of one chunk is about to be added to the party. It is remembered until the next stretch has been seen.
  void note_single_grant(const Party& party, const Resources& amounts);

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
  // Where the first step of several stretches began, or never.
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
  void unlist_idle();
  void add(Sums& sums, std::size_t resource, Int128 thousandths);
  WorkKind& kind_of(Party& party, const Name& partition, const Resources& amounts);
  void place(WorkKind& kind) const;
  void add_leaves(Party& party);
  bool fill_evenly();

  Level by_;
  Period period_;
  Watcher watcher_;
  ExactWork exact_work_;
  std::uint64_t work_ = 0;
  Period step_;
  std::size_t stretches_in_step_ = 0;
  StepAverages averages_;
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
};

// Resource-seconds by the numbers of a tracker's resources.
class Totals {
 public:
  void add(std::size_t resource, Int128 thousandths, Duration length) {
    if (thousandths == 0) {
      return;
    }
    if (resource >= totals_.size()) {
      totals_.resize(resource + 1);
    }
    totals_[resource] += AmountTime::of(AmountSum{thousandths}, length);
  }
  void add(std::size_t resource, double thousandths, Duration length) { add(resource, to_count(thousandths), length); }
  ResourceTime named(const ShareTracker& tracker) const;

 private:
  std::vector<AmountTime> totals_;
};

}  // namespace fairledger::audit
