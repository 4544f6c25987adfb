#include "allocator/policy.h"

#include <algorithm>

#include "allocator/role_path.h"

namespace fairledger {

bool Policy::has_level(Level level) const { return std::ranges::find(levels, level) != levels.end(); }

Weight Policy::weight_of(const RoleId& role) const {
  const auto found = roles.find(role);
  return found == roles.end() ? Weight() : found->second.weight;
}

Weight Policy::weight_of(const UserId& user, const RoleId& role) const {
  if (const auto in_role = roles.find(role); in_role != roles.end() && in_role->second.users.contains(user)) {
    return in_role->second.users.at(user);
  }
  const auto found = users.find(user);
  return found == users.end() ? Weight() : found->second;
}

Resources Policy::unit_of(const RoleId& role) const {
  for (RoleId path = role; !path.empty(); path = parent_of(path)) {
    if (const auto found = roles.find(path); found != roles.end() && !found->second.unit.empty()) {
      return found->second.unit;
    }
  }
  return {};
}

}  // namespace fairledger
