#pragma once

#include <map>

#include "allocator/policy.h"

namespace fairledger::internal {

// The quota figures, by name, of a role that has a guarantee or a limit. They cover its whole subtree.
struct QuotaAccount {
  QuotaAccount* parent = nullptr;  // of the nearest ancestor with quota
  Resources guarantee;
  Ceiling limit;
  Resources consumed;
  Resources needed_below;  // the sum of `needed` over the accounts right below
  Resources needed;        // the larger of its own unmet guarantee and that sum
};

// Guarantees, limits, and the headroom that is held back for guarantees. A null account is a role without quota.
class Quota {
 public:
  Quota() = default;
  // With nothing consumed.
  explicit Quota(const Policy& policy);
  Quota(Quota&&) = default;
  Quota& operator=(Quota&&) = default;
  ~Quota() = default;

  bool in_force() const { return !accounts_.empty(); }
  const std::map<RoleId, QuotaAccount>& accounts() const { return accounts_; }
  // Of the role, or else of its nearest ancestor with quota.
  QuotaAccount* account_of(const RoleId& role);

  // Only plain kinds count here: a reservation is consumed whether it is used or not.
  void consume(QuotaAccount* account, const Resources& held);
  void restore(QuotaAccount* account, const Resources& held);
  // An agent with this total comes or goes.
  void add_reservations(const Resources& total);
  void remove_reservations(const Resources& total);

  // All that is held back.
  const Resources& needed() const { return needed_; }
  // The part of that which is held back for this account: its own unmet guarantee, and what its ancestors' guarantees
  // have not promised to others.
  static Resources claim(const QuotaAccount* account);
  // Whether any guarantee on the way up from this account has this name.
  static bool guarantees(const QuotaAccount* account, const Kind& name);
  // What the limits on the way up leave, once the guarantees of others under those limits are set aside.
  static Ceiling room_under_limits(const QuotaAccount* account);
  // What may be taken from `pool` with `needed` held back, of which `claim` is the taker's own.
  static Ceiling room_beside_headroom(const Resources& pool, const Resources& needed, const Resources& claim);
  // Both of those together.
  Ceiling allowance(const QuotaAccount* account, const Resources& pool) const;

 private:
  void change(QuotaAccount* account, const Resources& more, const Resources& less);

  std::map<RoleId, QuotaAccount> accounts_;
  Resources needed_;
};

}  // namespace fairledger::internal
