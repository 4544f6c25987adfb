#include "ledger/history/tenant.h"

#include <algorithm>
#include <array>

namespace fairledger {

std::string_view Tenant::name(Level level) const {
  return std::array{role.text(), user.text(), framework.text()}.at(static_cast<std::size_t>(level));
}

Tenant Tenant::by(const std::vector<Level>& levels) const {
  const auto has = [&](Level level) { return std::ranges::find(levels, level) != levels.end(); };
  return {has(Level::user) ? user : UserId(), has(Level::role) ? role : RoleId(),
          has(Level::framework) ? framework : FrameworkId()};
}

}  // namespace fairledger
