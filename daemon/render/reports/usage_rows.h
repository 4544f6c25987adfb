#pragma once

#include <algorithm>
#include <string>
#include "daemon/render/formats/table.h"
#include "ledger/usage/usage.h"

namespace fairledger::render {

// What the reports that take a query of `usage` have in common.

// " of account "eng" in partition "gpu"", or nothing.
std::string filter_text(const View& view, const UsageQuery& query);
// "usage-2026-03-01-to-2026-04-01.csv"
std::string csv_name(const View& view, std::string_view report, const Period& period);
void write_period_and_currency(JsonResult& result, const View& view, const UsageQuery& query, const Period& period);

// The first columns of a table, which say what each row is about.
class SubjectColumns {
 public:
  SubjectColumns(Table& table, const View& view, const UsageQuery& query, bool has_pods);

  // A user leads to the daemon's route of that name.
  void add(const RowSubject& row, std::string_view route_for_users = "explain");
  // Begins a row that stays last.
  void add_closing(std::string_view label);

 private:
  Table& table_;
  const View& view_;
  const UsageQuery& query_;
  std::vector<UsageKey> keys_;
  bool has_pods_;
};

bool has_pods(const auto& rows) {
  return std::ranges::any_of(rows, [](const RowSubject& row) { return !row.group.pod_name.empty(); });
}

}  // namespace fairledger::render
