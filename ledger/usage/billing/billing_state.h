#pragma once

#include <map>

#include "ledger/journal.h"
#include "ledger/usage/prices.h"

namespace fairledger {

template <class Body>
struct Entered {
  EntryStamp stamp;
  Body body;
  LedgerSize size = 0;  // of the ledger, with it
};

// What a ledger's billing entries come to.
class BillingState {
 public:
  BillingState() = default;
  explicit BillingState(const Journal& journal);

  // One that contradicts the earlier ones throws a `damaged` Error.
  void follow(LedgerSize size, BillingEntry entry);

  EntryNumber next_number() const { return EntryNumber(entries_ + 1); }
  const std::map<Month, Entered<MonthClosed>>& closed() const { return closed_; }
  const std::vector<Entered<Credit>>& credits() const { return credits_; }
  const std::vector<Entered<BudgetGrant>>& grants() const { return grants_; }
  // Null unless the job is credited.
  const Entered<Credit>* credit_of(const CreditedJob& job) const;

  // Where the adjustments to a closed month go.
  Month first_open_after(Month month) const;
  // The size of the ledger that a closed month is billed by, with its adjustments in closed months.
  LedgerSize settled_at(Month month) const { return settled_at_.at(month); }
  // That of the last closed month, or null.
  const Bill* latest_bill() const { return closed_.empty() ? nullptr : &closed_.rbegin()->second.body.bill; }
  // Those given, or else the last closed month's, or else none.
  std::optional<Rates> open_rates(const std::optional<Rates>& given) const {
    return given || closed_.empty() ? given : latest_bill()->rates;
  }
  // That of the last closed month, or else UTC.
  Zone zone() const { return closed_.empty() ? Zone() : Zone(latest_bill()->zone); }

  // An open month meets the closed ones beside it, whatever their zones were.
  Period period_of(Month month, const Zone& zone) const;
  // Each closed month at its own rates, and all other time at these. Refuses another currency than theirs.
  Prices prices(const RecordedUse& use, const Rates& open_rates) const;

 private:
  void close(Entered<MonthClosed> entered);

  std::uint32_t entries_ = 0;
  std::map<Month, Entered<MonthClosed>> closed_;
  std::map<Month, LedgerSize> settled_at_;
  std::vector<Entered<Credit>> credits_;
  std::vector<Entered<BudgetGrant>> grants_;
};

}  // namespace fairledger
