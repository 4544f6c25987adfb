#include "ledger/usage/tally.h"

#include "allocator/role_path.h"

namespace fairledger {

UsageTally::UsageTally(const UsageQuery& query, const Period& period) : query_(query), starts_{period.from, period.to} {
  if (query.every && !period.empty()) {
    starts_ = query.zone.boundaries(period, *query.every, UsageQuery::max_periods);
    // A row names its whole calendar period, unless the query itself cuts that short.
    starts_.front() = std::max(starts_.front(), query.period.from);
    starts_.back() = std::min(starts_.back(), query.period.to);
  }
}

std::optional<UsageTally::Slot> UsageTally::slot_of(const Tenant& tenant) {
  if ((!query_.user.empty() && tenant.user != query_.user) ||
      (!query_.role.empty() && !is_within(tenant.role.text(), query_.role.text()))) {
    return std::nullopt;
  }
  Tenant key = tenant.by(query_.by);
  if (query_.depth) {
    key.role = cut_to_depth(key.role, *query_.depth);
  }
  const auto [place, is_new] = slots_.try_emplace(key, Slot(tenants_.size()));
  if (is_new) {
    tenants_.push_back(std::move(key));
  }
  return place->second;
}

UsageFigures& UsageTally::figures_of(Slot slot, std::uint32_t period) {
  UsageFigures*& figures = by_row_[{slot, period}];
  if (figures == nullptr) {
    if (figures_.size() == UsageQuery::max_rows) {
      refuse("the report has more than {} rows; ask for longer periods, fewer keys or a part of the time",
             UsageQuery::max_rows);
    }
    figures = &figures_.emplace_back();
  }
  return *figures;
}

std::vector<UsageReport::Row> UsageTally::rows() const {
  std::vector<UsageReport::Row> rows;
  rows.reserve(figures_.size());
  for (const auto& [key, figures] : by_row_) {
    rows.push_back(
        {tenants_[static_cast<std::size_t>(key.first)], {starts_[key.second], starts_[key.second + 1]}, *figures});
  }
  std::ranges::sort(rows, [&](const UsageReport::Row& a, const UsageReport::Row& b) {
    if (a.period.from != b.period.from) {
      return a.period.from < b.period.from;
    }
    const auto differs =
        std::ranges::find_if(query_.by, [&](Level level) { return a.tenant.name(level) != b.tenant.name(level); });
    return differs != query_.by.end() && a.tenant.name(*differs) < b.tenant.name(*differs);
  });
  return rows;
}

}  // namespace fairledger
