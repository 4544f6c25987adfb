#include "ledger/usage/billing/new_entries.h"

#include <fmt/format.h>

#include "ledger/usage/billing/bills.h"

namespace fairledger {

MonthClosed closing_of(const RecordedUse& use, const BillingState& state, Month month, const Rates& rates,
                       const Zone& zone, bool over_gaps, const Progress& progress) {
  if (const auto closed = state.closed().find(month); closed != state.closed().end()) {
    const EntryStamp& stamp = closed->second.stamp;
    refuse("{} was closed already, by {} at {}; later changes show as adjustments on {}", to_text(month),
           quote(stamp.actor), zone.rfc3339(stamp.made), to_text(state.first_open_after(month)));
  }
  const Period period = state.period_of(month, zone);
  if (const std::vector<std::string> gaps = use.gaps_in(period, zone); !gaps.empty() && !over_gaps) {
    refuse("{} Import what is missing, or close {} as it is with --force", fmt::join(gaps, " "), to_text(month));
  }
  return {open_bills(use, state, {{month, period}}, rates, zone, progress).front(), use.size()};
}

Credit placed_credit(const BillingState& state, Credit credit, std::optional<Month> month, Instant otherwise,
                     const Zone& zone) {
  if (const Entered<Credit>* const earlier = credit.job ? state.credit_of(*credit.job) : nullptr) {
    refuse("job {} was credited already, on {}, by {}: {}", quote(credit.job->job), to_text(earlier->body.month),
           quote(earlier->stamp.actor), quote(earlier->body.reason));
  }
  if (month && state.closed().contains(*month)) {
    refuse("{} is closed, and its statement never changes; the next open month is {}", to_text(*month),
           to_text(state.first_open_after(*month)));
  }
  if (!month && state.closed().empty() && otherwise == never) {
    refuse("the ledger holds no history, so give --month");
  }
  if (month) {
    credit.month = *month;
  } else {
    credit.month =
        state.closed().empty() ? Month::of(otherwise, zone) : state.first_open_after(state.closed().begin()->first);
  }
  return credit;
}

void check_grant(const BillingState& state, const BudgetGrant& grant) {
  const Bill* const billed = state.latest_bill();
  if (grant.unit.is_money() && billed != nullptr && !billed->rates.currency.empty() &&
      billed->rates.currency != grant.unit.currency) {
    refuse("this ledger bills in {}, and not in {}", quote(billed->rates.currency), quote(grant.unit.currency));
  }
  Int128 granted = grant.amount.billionths;
  for (const auto& [stamp, other, size] : state.grants()) {
    if (other.role == grant.role && other.unit == grant.unit && !other.period.clipped_to(grant.period).empty()) {
      granted += other.amount.billionths;
    }
  }
  if (granted < 0) {
    refuse("that takes back more than role {} was granted for this period", quote(grant.role));
  }
}

}  // namespace fairledger
