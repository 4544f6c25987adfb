#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/history/tenant.h"
#include "ledger/journal.h"
#include "ledger/text/time_text.h"
#include "ledger/usage/rates.h"

// Who consumed what: the resources that tasks were allocated, over time. docs/usage.md defines the figures.
namespace fairledger {

struct UsageQuery {
  static constexpr std::size_t max_periods = 40'000;
  static constexpr std::size_t max_rows = 3'000'000;

  std::vector<Level> by;
  Period period;
  Zone zone;
  std::optional<CalendarUnit> every;
  std::optional<int> depth;  // roles are rolled up to this
  RoleId role;               // only this one, with its subtree
  UserId user;               // only this one
  std::optional<Rates> rates;
  bool with_series = false;
};

struct UsageFigures {
  std::uint64_t jobs = 0;  // that held resources
  ResourceTime used;
  ResourceTime offered_unused;
  Money cost;
};

struct UsageReport {
  struct Row {
    Tenant tenant;
    Period period;
    UsageFigures figures;
  };

  LedgerHead ledger;
  std::vector<std::string> notes;
  UsageQuery query;
  Period period;  // the query's, or the record's where that leaves it open
  bool has_offers = false;
  std::vector<Row> rows;  // by period, then by tenant
  UsageFigures total;     // exactly the sum of the rows, except that a job counts once

  // Only `with_series`. Use over time by the first key, where all but the largest tenants go under the empty name.
  CalendarUnit series_unit = CalendarUnit::day;
  std::vector<Row> series;
  // Every role and every role above one, each with its whole subtree. Its children follow it, largest first.
  std::vector<std::pair<RoleId, UsageFigures>> role_tree;
};

UsageFigures& operator+=(UsageFigures& sum, const UsageFigures& more);

UsageReport report_usage(const Journal& journal, const UsageQuery& query, const Progress& progress = {});

}  // namespace fairledger
