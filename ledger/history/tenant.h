#pragma once

#include <string_view>

#include "allocator/policy.h"

namespace fairledger {

// Whom a row is about. The parts that the report does not go by are empty.
struct Tenant {
  UserId user;
  RoleId role;
  FrameworkId framework;

  friend auto operator<=>(const Tenant&, const Tenant&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Tenant& tenant) {
    return Hash::combine(std::move(state), tenant.user, tenant.role, tenant.framework);
  }

  std::string_view name(Level level) const {
    return level == Level::role ? role.text() : (level == Level::user ? user.text() : framework.text());
  }
};

}  // namespace fairledger
