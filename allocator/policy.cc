#include "allocator/policy.h"

#include <algorithm>
#include <array>

#include "allocator/role_path.h"

namespace fairledger {

std::string_view to_text(Level level) {
  constexpr std::array names{"role", "user", "framework"};
  return names.at(static_cast<std::size_t>(level));
}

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

Resources in_whole_units(const Resources& wanted, const Resources& unit) {
  std::int64_t count = 1;
  for (const auto& [name, amount] : unit) {
    count = std::max(count, (wanted[name] + amount - Amount::thousandths(1)) / amount);
  }
  Resources whole = wanted;
  for (const auto& [name, amount] : unit) {
    whole.set(name, Fraction{count, 1}.rounded_down(amount));
  }
  return whole;
}

Resources Policy::unit_of(const RoleId& role) const {
  for (RoleId path = role; !path.empty(); path = parent_of(path)) {
    if (const auto found = roles.find(path); found != roles.end() && !found->second.unit.empty()) {
      return found->second.unit;
    }
  }
  return {};
}

bool is_worth_offering(const Resources& resources) {
  const auto suffices = [](const Resources& by_name) {
    return by_name[Kind::cpus()] >= least_offered_cpus || by_name[Kind::mem()] >= least_offered_mem;
  };
  return suffices(resources) || (!resources.is_plain() && suffices(resources.by_name()));
}

Resources with_units(Resources wanted, const Resources& unit, std::int64_t count) {
  for (const auto& [name, amount] : unit) {
    wanted.set(name, Fraction{count, 1}.rounded_down(amount));
  }
  return wanted;
}

}  // namespace fairledger
