#pragma once

#include <string>
#include <variant>
#include <vector>

#include "ledger/records/note.h"
#include "ledger/records/rates.h"
#include "ledger/text/month.h"

// What people enter in a ledger about money: closed months, credits, charges, grants, and what corrects them.
// docs/billing.md gives their meaning.
namespace fairledger {

// The entries of a ledger are numbered from 1.
enum class EntryNumber : std::uint32_t {};
constexpr std::uint32_t number(EntryNumber entry) { return static_cast<std::uint32_t>(entry); }

// A line of a statement: use, a credit, a charge, or an adjustment to one of them.
// The parts that do not apply are empty.
struct BillLine {
  // What tells it apart from the others of its month.
  auto key() const { return std::tie(role, user, partition, qos, resource, price, entry, job); }

  RoleId role;
  UserId user;
  Name partition;
  Name qos;
  Kind resource;
  Money price;
  AmountTime used;
  Money amount;         // whole cents
  Month month;          // of an adjustment, the closed one that it corrects
  EntryNumber entry{};  // the credit or the charge
  JobId job;            // that is credited
  std::string reason;
  std::string actor;  // who made the entry
  bool is_charge = false;
};

// One month's statement for all roles.
struct Bill {
  Month month;
  Period period;
  std::string zone;
  Rates rates;
  std::vector<BillLine> lines;
  std::vector<BillLine> credits;
  std::vector<BillLine> adjustments;  // the month's charges too
  std::vector<BillLine> unpriced;     // by role and resource
  Notes caveats;                      // what is missing or doubtful
  Notes unmatched_prices;
  Notes notes;
};

struct MonthClosed {
  Bill bill;
  std::uint64_t basis = 0;  // the size of the ledger that it was worked out from
};

// With all its runs.
struct CreditedJob {
  JobId job;
  Period submitted;

  friend bool operator==(const CreditedJob&, const CreditedJob&) = default;
};

struct Credit {
  Month month;
  RoleId role;                    // empty if its jobs are of several
  Money amount;                   // above 0, unless it is for jobs
  std::vector<CreditedJob> jobs;  // which get back whatever they cost
  std::string reason;
  JobId named;  // the job or the array that they are. For an incident it is empty, and each job has a line

  friend bool operator==(const Credit&, const Credit&) = default;
};

struct Charge {
  Month month;
  RoleId role;
  Money amount;  // above 0
  std::string reason;

  friend bool operator==(const Charge&, const Charge&) = default;
};

// Reverses a credit, a charge or a grant.
struct Voiding {
  EntryNumber entry{};
  std::string reason;

  friend bool operator==(const Voiding&, const Voiding&) = default;
};

// From now on a closed month is due at these rates.
struct Correction {
  Month month;
  Rates rates;
  std::string reason;

  friend bool operator==(const Correction&, const Correction&) = default;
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

  friend auto operator<=>(BudgetAmount, BudgetAmount) = default;
};

struct BudgetGrant {
  RoleId role;
  BudgetUnit unit;
  BudgetAmount amount;  // below 0, it takes back a part of an earlier grant
  Period period;
  std::string reason;
  std::string name;
  std::uint8_t renews_after_months = 0;  // within `period`; 0 if it does not
  std::string zone;                      // of those months

  friend bool operator==(const BudgetGrant&, const BudgetGrant&) = default;
};

struct EntryStamp {
  EntryNumber number{};
  Instant made;
  std::string actor;
  std::string retry_key;  // may be empty
};

// Its record has the time of the record before it, so it never lengthens the history.
struct BillingEntry {
  using Body = std::variant<Credit, BudgetGrant, MonthClosed, Charge, Voiding, Correction>;

  EntryStamp stamp;
  Body body;
};

}  // namespace fairledger
