#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ledger/text/month.h"
#include "ledger/usage/rates.h"

// What people enter in a ledger about money: closed months, credits and grants. docs/billing.md gives their meaning.
namespace fairledger {

// The entries of a ledger are numbered from 1.
enum class EntryNumber : std::uint32_t {};
constexpr std::uint32_t number(EntryNumber entry) { return static_cast<std::uint32_t>(entry); }

// A line of a statement: use, a credit, or an adjustment to either. The parts that do not apply are empty.
struct BillLine {
  // What tells it apart from the others of its month.
  auto key() const { return std::tie(role, user, partition, qos, resource, price, credit); }

  RoleId role;
  UserId user;
  Name partition;
  Name qos;
  Kind resource;
  Money price;
  AmountTime used;
  Money amount;  // whole cents
  Month month;   // of an adjustment, the closed one that it corrects
  EntryNumber credit{};
  JobId job;  // that is credited
  std::string reason;
  std::string actor;  // who gave the credit
};

// One month's statement for all roles.
struct Bill {
  Month month;
  Period period;
  std::string zone;
  Rates rates;
  std::vector<BillLine> lines;
  std::vector<BillLine> credits;
  std::vector<BillLine> adjustments;
  std::vector<BillLine> unpriced;  // by role and resource
  std::vector<std::string> gaps;   // this and the next two are sentences
  std::vector<std::string> unmatched_prices;
  std::vector<std::string> notes;
};

struct MonthClosed {
  Bill bill;
  std::uint64_t basis = 0;  // the size of the ledger that it was worked out from
};

// With all its runs.
struct CreditedJob {
  JobId job;
  Period submitted;
};

struct Credit {
  Month month;
  RoleId role;
  Money amount;                    // above 0, unless it is for a job
  std::optional<CreditedJob> job;  // which gets back whatever it costs
  std::string reason;
};

// A currency, or else the hours of a resource.
struct BudgetUnit {
  bool is_money() const { return !currency.empty(); }
  std::string_view text() const { return is_money() ? std::string_view(currency) : resource.text(); }
  friend bool operator==(const BudgetUnit&, const BudgetUnit&) = default;

  std::string currency;
  Kind resource;
};

struct BudgetAmount {
  Int128 billionths = 0;  // of its unit
};

struct BudgetGrant {
  RoleId role;
  BudgetUnit unit;
  BudgetAmount amount;  // below 0, it takes back a part of an earlier grant
  Period period;
  std::string reason;
};

struct EntryStamp {
  EntryNumber number{};
  Instant made;
  std::string actor;
  std::string retry_key;  // may be empty
};

// Its record has the time of the record before it, so it never lengthens the history.
struct BillingEntry {
  using Body = std::variant<Credit, BudgetGrant, MonthClosed>;

  EntryStamp stamp;
  Body body;
};

}  // namespace fairledger
