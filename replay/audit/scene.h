#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>
#include <map>

#include "ledger/period.h"
#include "ledger/resource_time.h"
#include "ledger/tenant.h"
#include "replay/audit/entitlement.h"

namespace fairledger::audit {

// A tenant as an audit sees it at one instant.
struct Party {
  Name name;
  std::size_t index = 0;
  Vector use{};
  Vector waiting{};
  Vector offered{};
  Vector revocable{};    // the part of use and offered that no limit binds
  int wanting_more = 0;  // frameworks that declare no jobs, and take what they get
  Vector entitled{};     // in whole thousandths
  Claimant claimant;
  bool is_listed = false;

  // With `wanting_more`, this is only the part that is known.
  double demand(std::size_t resource) const { return std::max(use[resource] + waiting[resource], entitled[resource]); }
  double shortfall(std::size_t resource) const { return std::max(entitled[resource] - use[resource], 0.0); }
};

// Who uses, holds and wants what, through time. A feed makes the changes, and a watcher sees the stretches between.
class Scene {
 public:
  // The parties' entitlements are worked out only when it asks, by settle().
  using Watcher = std::function<void(const Period& stretch)>;

  Scene(Level by, const Period& period, Watcher watcher) : by_(by), period_(period), watcher_(std::move(watcher)) {}

  void advance(Instant time);
  void set_policy(Policy policy);
  void set_capacity(const Resources& capacity);
  Party& party(const Tenant& tenant);
  void change(Party& party, Vector Party::*figure, const Resources& amounts, double sign);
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
  const Vector& capacity() const { return capacity_; }
  const Policy& policy() const { return policy_; }
  std::uint64_t policies_set() const { return policies_set_; }

  Vector vector_of(const Resources& amounts);
  double dominant_share(const Vector& amounts) const;

 private:
  std::size_t number_of(const Kind& name);
  Claimant& node_of(const RoleId& role);
  void weigh(Party& party) const;
  void weigh(const RoleId& role, Claimant& node);
  void list(Party& party);
  void set_demand(Party& party) const;

  Level by_;
  Period period_;
  Watcher watcher_;
  Instant now_ = Instant::min();
  Policy policy_;
  std::uint64_t policies_set_ = 0;
  std::vector<Kind> names_;
  Vector capacity_{};
  std::deque<Party> parties_;
  absl::flat_hash_map<Name, Party*> by_name_;
  std::vector<Party*> active_;
  std::map<RoleId, Claimant> roles_;
  std::vector<std::pair<RoleId, const Claimant*>> quotas_;
  std::vector<SingleGrant> single_grants_;
  std::vector<Claimant*> claimants_;
  Divider divider_;
};

// Resource-seconds by the numbers of a scene's resources.
struct Totals {
  std::array<Int128, max_resources> counts{};

  void add(std::size_t resource, double thousandths, Duration length) {
    counts[resource] += Int128{static_cast<std::int64_t>(thousandths)} * length.count();
  }
  ResourceTime named(const Scene& scene) const;
};

}  // namespace fairledger::audit
