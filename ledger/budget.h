#pragma once

#include "ledger/usage/billing/billing_state.h"

// What roles were granted, against what they have spent. docs/billing.md defines every figure.
namespace fairledger {

struct BudgetQuery {
  Zone zone;
  std::optional<Rates> rates;  // for time that is not closed; by default, those of the last closed month
  RoleId role;                 // only the budgets of its subtree
  RoleScope within;
};

struct BudgetReport {
  static constexpr std::chrono::days pace_period{30};

  // The grants of one role and unit whose periods overlap.
  struct Row {
    BudgetAmount left() const { return {granted.billionths - spent.billionths}; }
    double part_spent() const;

    RoleId role;
    BudgetUnit unit;
    Period period;
    std::vector<Entered<BudgetGrant>> grants;
    BudgetAmount granted;
    bool is_known = true;     // money is not, without prices in its currency
    bool is_current = false;  // the last of its role and unit that has begun
    BudgetAmount spent;
    BudgetAmount daily_pace;
    std::optional<Instant> runs_out;
    std::map<RoleId, BudgetAmount> spent_below;  // by each role under it, with its subtree
    std::map<Instant, BudgetAmount> spent_by;    // so far, at the end of each day with a change
  };

  LedgerHead ledger;
  std::vector<std::string> notes;
  std::size_t caveats = 0;
  std::optional<Instant> at;  // the end of the record
  std::vector<Row> rows;      // down the role tree
};

BudgetReport report_budgets(const Journal& journal, const BillingState& state, const BudgetQuery& query,
                            const Progress& progress = {});

}  // namespace fairledger
