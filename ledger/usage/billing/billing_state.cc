#include "ledger/usage/billing/billing_state.h"

namespace fairledger {

BillingState::BillingState(const Journal& journal) {
  for (auto& [size, entry] : journal.billing_entries()) {
    follow(size, std::move(entry));
  }
}

void BillingState::follow(LedgerSize size, BillingEntry entry) {
  if (entry.stamp.number != next_number()) {
    report_damage("record {} is billing entry {}, which is out of turn", size - 1, number(entry.stamp.number));
  }
  ++entries_;
  if (auto* const closing = std::get_if<MonthClosed>(&entry.body)) {
    close({std::move(entry.stamp), std::move(*closing), size});
  } else if (auto* const credit = std::get_if<Credit>(&entry.body)) {
    if (closed_.contains(credit->month) || (credit->job && credit_of(*credit->job) != nullptr)) {
      report_damage("record {} credits a closed month, or a job for the second time", size - 1);
    }
    credits_.push_back({std::move(entry.stamp), std::move(*credit), size});
  } else {
    grants_.push_back({std::move(entry.stamp), std::get<BudgetGrant>(std::move(entry.body)), size});
  }
}

void BillingState::close(Entered<MonthClosed> entered) {
  const Month month = entered.body.bill.month;
  const LedgerSize basis = entered.body.basis;
  if (closed_.contains(month) || basis == 0 || basis >= entered.size) {
    report_damage("record {} closes {} again, or by records that came later", entered.size - 1, to_text(month));
  }
  for (Month earlier = month + -1; closed_.contains(earlier); earlier = earlier + -1) {
    settled_at_[earlier] = basis;
  }
  settled_at_[month] = basis;
  closed_.emplace(month, std::move(entered));
}

const Entered<Credit>* BillingState::credit_of(const CreditedJob& job) const {
  const auto found = std::ranges::find_if(credits_, [&](const Entered<Credit>& credit) {
    const std::optional<CreditedJob>& other = credit.body.job;
    return other && other->job == job.job && !other->submitted.clipped_to(job.submitted).empty();
  });
  return found == credits_.end() ? nullptr : &*found;
}

Month BillingState::first_open_after(Month month) const {
  do {
    month = month + 1;
  } while (closed_.contains(month));
  return month;
}

Period BillingState::period_of(Month month, const Zone& zone) const {
  const auto closed_period = [&](Month which) { return closed_.at(which).body.bill.period; };
  if (closed_.contains(month)) {
    return closed_period(month);
  }
  const Period own = month.period_in(zone);
  return {closed_.contains(month + -1) ? closed_period(month + -1).to : own.from,
          closed_.contains(month + 1) ? closed_period(month + 1).from : own.to};
}

Prices BillingState::prices(const RecordedUse& use, const Rates& open_rates) const {
  Prices prices(use, open_rates);
  for (const auto& [month, entered] : closed_) {
    const Bill& bill = entered.body.bill;
    if (bill.rates.currency != open_rates.currency) {
      refuse("{} was closed in the currency {}, and these rates are in {}; a ledger bills in one currency",
             to_text(month), quote(bill.rates.currency), quote(open_rates.currency));
    }
    prices.set_for(bill.period, bill.rates);
  }
  return prices;
}

}  // namespace fairledger
