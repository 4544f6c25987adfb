#include "ledger/usage/series.h"

#include <map>
#include <set>

#include "allocator/role_path.h"

namespace fairledger {
namespace {

// The report's own unit, or else the shortest that gives few enough bars to be told apart.
CalendarUnit unit_for(const UsageReport& report) {
  using std::chrono::days;
  const Period used = report.period;
  return report.query.every.value_or(used.length() <= days(4)      ? CalendarUnit::hour
                                     : used.length() <= days(120)  ? CalendarUnit::day
                                     : used.length() <= days(840)  ? CalendarUnit::week
                                     : used.length() <= days(3650) ? CalendarUnit::month
                                                                   : CalendarUnit::quarter);
}

// Of any resource's total.
double largest_part(const ResourceTime& used, const UsageReport& report) {
  double part = 0;
  for (const auto& [name, total] : used) {
    part = std::max(part, total.hours() / report.total.used[name].hours());
  }
  return part;
}

using Subject = std::pair<Tenant, JobGroup>;

std::set<Subject> largest_of(const UsageReport& report) {
  constexpr std::size_t most = 7;
  std::map<Subject, ResourceTime> totals;
  for (const UsageReport::Row& row : report.rows) {
    totals[{row.tenant, row.group}] += row.figures.used;
  }
  std::multimap<double, Subject, std::greater<>> ranked;
  for (const auto& [subject, used] : totals) {
    ranked.emplace(largest_part(used, report), subject);
  }
  std::set<Subject> largest;
  for (auto next = ranked.begin(); next != ranked.end() && largest.size() < most; ++next) {
    largest.insert(next->second);
  }
  return largest;
}

std::vector<UsageReport::Row> grouped(const UsageReport& report) {
  const std::set<Subject> largest = largest_of(report);
  std::map<std::pair<Instant, Subject>, UsageReport::Row> cells;
  for (const UsageReport::Row& row : report.rows) {
    const Subject key = largest.contains({row.tenant, row.group}) ? Subject(row.tenant, row.group) : Subject();
    cells.try_emplace({row.period.from, key}, UsageReport::Row{{key.first, row.period, key.second}})
        .first->second.figures += row.figures;
  }
  std::vector<UsageReport::Row> rows;
  std::ranges::transform(cells, std::back_inserter(rows), [](const auto& cell) { return cell.second; });
  return rows;
}

std::vector<std::pair<RoleId, UsageFigures>> tree_of(const UsageReport& by_role) {
  std::map<RoleId, UsageFigures> subtrees;
  for (const UsageReport::Row& row : by_role.rows) {
    for (RoleId role = row.tenant.role; !role.empty(); role = parent_of(role)) {
      subtrees[role] += row.figures;
    }
  }
  std::map<RoleId, std::multimap<double, RoleId, std::greater<>>> children;
  for (const auto& [role, figures] : subtrees) {
    children[parent_of(role)].emplace(largest_part(figures.used, by_role), role);
  }
  std::vector<std::pair<RoleId, UsageFigures>> tree;
  const std::function<void(const RoleId&)> add_children = [&](const RoleId& parent) {
    for (const auto& [part, role] : children[parent]) {
      tree.emplace_back(role, subtrees.at(role));
      add_children(role);
    }
  };
  add_children({});
  return tree;
}

}  // namespace

void add_series(const Journal& journal, UsageReport& report, const Progress& progress) {
  UsageQuery query = report.query;
  query.with_series = false;
  query.keys = query.row_keys();
  query.keys.resize(1);
  query.every = report.series_unit = unit_for(report);
  report.series = grouped(report_usage(journal, query, progress));
  query.keys = {UsageKey::role};
  query.every.reset();
  report.role_tree = tree_of(report_usage(journal, query, progress));
}

}  // namespace fairledger
