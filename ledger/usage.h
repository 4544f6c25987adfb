#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/journal.h"
#include "ledger/rates.h"
#include "ledger/time_text.h"

// Who consumed what: the resources that tasks were allocated, over time. docs/usage.md defines the figures.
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

  std::string_view name(Level level) const;
  // With only these parts.
  Tenant by(const std::vector<Level>& levels) const;
};

std::string_view to_text(Level level);

struct UsageQuery {
  static constexpr std::size_t max_periods = 40'000;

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
  // Every role and every role above one, each with its whole subtree. A parent comes just before its children.
  std::vector<std::pair<RoleId, UsageFigures>> role_tree;
};

UsageFigures& operator+=(UsageFigures& sum, const UsageFigures& more);

UsageReport report_usage(const Journal& journal, const UsageQuery& query, const Progress& progress = {});

constexpr std::string_view simulated_note =
    "This ledger is simulated: its frameworks were models, and its starts did not really happen.";

// What every report on a decided ledger says: that it is simulated, if so, and what it was made with.
std::vector<std::string> opening_notes(const Journal& journal);

// "decided", "observed" or "simulated".
std::string_view history_word(const Opening& opening);

// From the first event of a decided ledger to its last.
Period decided_span(const Journal& journal);

}  // namespace fairledger
