#pragma once

#include "allocator/event.h"

namespace fairledger::kubernetes {

// The texts of --role-from and --user-from. A ledger remembers them in its policy.
struct PayerRule {
  static PayerRule in(const PolicyDocument& policy);
  static PayerRule in(const std::vector<TimedEvent>& config_changes);

  // With these in place of its own, where they are given.
  PayerRule with(const std::optional<std::string>& role, const std::optional<std::string>& user) const {
    return {role.value_or(role_from), user.value_or(user_from)};
  }
  PolicyChanged as_change() const;

  std::string role_from = "namespace";
  std::string user_from = "namespace,service-account";  // every namespace has an account called "default"

  friend bool operator==(const PayerRule&, const PayerRule&) = default;
};

}  // namespace fairledger::kubernetes
