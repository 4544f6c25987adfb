#include "ledger/usage/billing/new_entries.h"

#include <fmt/format.h>

#include "ledger/text/currency.h"
#include "ledger/usage/billing/bills.h"
#include "ledger/usage/billing/closing_checks.h"

namespace fairledger {
namespace {

void check_near_record(const RecordedUse& use, Month month, const Zone& zone) {
  constexpr int farthest = 12;
  const Instant today = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  const Period span = use.span().is_nothing() ? Period{today, today} : use.span();
  const Month first = Month::of(span.from, zone);
  const Month last = Month::of(span.to, zone);
  if (month < first + -farthest || month > last + farthest) {
    refuse("{} is more than a year from the record, which {}; is it mistyped?", to_text(month),
           use.span().is_nothing() ? "is empty" : fmt::format("spans {} to {}", to_text(first), to_text(last)));
  }
}

void refuse_unless_forced(const ClosingTerms& terms, const Notes& objections, std::string_view deed) {
  if (!objections.empty() && !terms.is_forced) {
    const bool has_unpriced =
        std::ranges::any_of(objections, [](const Note& note) { return note.is(note_codes::unpriced); });
    refuse("{} was not {}. {} {}Put that right, or go on all the same with --force", to_text(terms.month), deed,
           fmt::join(texts_of(objections), " "), has_unpriced ? "A price of 0 says that use is free. " : "");
  }
}

}  // namespace

MonthClosed closing_of(const RecordedUse& use, const BillingState& state, const ClosingTerms& terms,
                       const Progress& progress) {
  const auto& [month, rates, zone, is_forced, further] = terms;
  if (const auto closed = state.closed().find(month); closed != state.closed().end()) {
    const EntryStamp& stamp = closed->second.stamp;
    refuse("{} was closed already, by {} at {}; later changes show as adjustments on {}, and --correct prices it again",
           to_text(month), quote(stamp.actor), zone.rfc3339(stamp.made), to_text(state.first_open_after(month)));
  }
  check_near_record(use, month, zone);
  Bill bill = open_bills(use, state, {{month, state.period_of(month, zone)}}, rates, zone, progress).front();
  Notes objections = objections_to_closing(use, state, bill, zone);
  add_notes(objections, further);
  refuse_unless_forced(terms, objections, "closed");
  for (Note& note : objections) {
    if (!note.is(note_codes::unpriced)) {  // which the bill has as lines
      note.reach = note.is("unknown_name") ? Note::Reach::whole_ledger : note.reach;
      add_note(bill.caveats, note);
    }
  }
  if (!objections.empty()) {
    bill.notes.push_back(
        private_note("forced", "{} was closed by force, in spite of what is said first.", to_text(month)));
  }
  return {std::move(bill), use.size()};
}

Correction correction_of(const RecordedUse& use, const BillingState& state, const ClosingTerms& terms,
                         std::string reason, const Progress& progress) {
  const auto closed = state.closed().find(terms.month);
  if (closed == state.closed().end()) {
    refuse("{} is not closed, so there is nothing to correct; close it with the right rates", to_text(terms.month));
  }
  if (terms.rates == state.rates_of(terms.month) && terms.rates.currency == state.currency()) {
    refuse("{} has these rates already", to_text(terms.month));
  }
  Notes objections = objections_to_prices(priced_again(use, closed->second.body.bill, terms.rates, progress));
  if (!state.bills_in(terms.rates.currency) && is_currency_code(state.currency())) {
    objections.push_back(general_note(
        "currency",
        "The ledger bills in {}, and these rates would have all its amounts read as {}, with no conversion.",
        quote(state.currency()), quote(terms.rates.currency)));
  }
  add_notes(objections, terms.objections);
  refuse_unless_forced(terms, objections, "corrected");
  return {terms.month, terms.rates, std::move(reason)};
}

Month month_for_entry(const RecordedUse& use, const BillingState& state, std::optional<Month> asked, Instant otherwise,
                      const Zone& zone) {
  if (asked && state.closed().contains(*asked)) {
    refuse("{} is closed, and its statement never changes; the next open month is {}", to_text(*asked),
           to_text(state.first_open_after(*asked)));
  }
  if (asked) {
    check_near_record(use, *asked, zone);
    return *asked;
  }
  if (state.closed().empty() && otherwise == never) {
    refuse("the ledger holds no history, so give --month");
  }
  return state.closed().empty() ? Month::of(otherwise, zone) : state.first_open_after(state.closed().begin()->first);
}

std::vector<CreditedJob> jobs_left_to_credit(const BillingState& state, const std::vector<CreditedJob>& jobs) {
  std::vector<CreditedJob> left;
  std::ranges::for_each(
      jobs, [&](const CreditedJob& job) { std::ranges::move(state.not_credited(job), std::back_inserter(left)); });
  if (left.empty()) {
    const Entered<Credit>& earlier = *state.credit_of(jobs.at(0));
    refuse("job {}{} credited already, by entry {} of {} on {}: {}", quote(jobs.front().job),
           jobs.size() == 1 ? " was" : " and all the others were", number(earlier.stamp.number),
           quote(earlier.stamp.actor), to_text(earlier.body.month), quote(earlier.body.reason));
  }
  return left;
}

void check_voiding(const BillingState& state, const Voiding& voiding, const BillingEntry* earlier) {
  const std::uint32_t entry = number(voiding.entry);
  if (earlier == nullptr) {
    refuse("there is no entry {}; `fairledger info` lists the ledger's {}", entry, number(state.next_number()) - 1);
  }
  if (const Entered<Voiding>* const first = state.void_of(voiding.entry)) {
    refuse("entry {} is void already, by entry {} of {}", entry, number(first->stamp.number),
           quote(first->stamp.actor));
  }
  if (std::holds_alternative<Voiding>(earlier->body)) {
    refuse("entry {} is a void; to undo it, make the entry that it voids again", entry);
  }
  if (std::holds_alternative<MonthClosed>(earlier->body) || std::holds_alternative<Correction>(earlier->body)) {
    refuse("entry {} prices a month, whose statement never changes; `close --correct` prices it again", entry);
  }
}

bool have_same_content(const BillingEntry::Body& a, const BillingEntry::Body& b) {
  const auto are_same = Overloaded{[](const MonthClosed& one, const MonthClosed& other) {
                                     return std::tie(one.bill.month, one.bill.period, one.bill.rates) ==
                                            std::tie(other.bill.month, other.bill.period, other.bill.rates);
                                   },
                                   []<class Body>(const Body& one, const Body& other) { return one == other; }};
  return a.index() == b.index() &&
         std::visit([&]<class Body>(const Body& one) { return are_same(one, std::get<Body>(b)); }, a);
}

void check_grant(const BillingState& state, const BudgetGrant& grant) {
  if (grant.unit.is_money() && !state.currency().empty() && !state.bills_in(grant.unit.currency)) {
    refuse("this ledger bills in {}, and not in {}", quote(state.currency()), quote(grant.unit.currency));
  }
  if (grant.amount < BudgetAmount() && grant.renews_after_months != 0) {
    refuse("a grant that renews is above 0; `fairledger void` takes one back");
  }
  Int128 granted = grant.amount.billionths;
  for (const auto& [stamp, other, size] : state.grants()) {
    if (other.role == grant.role && other.unit == grant.unit && !other.period.clipped_to(grant.period).empty()) {
      granted += other.amount.billionths;
    }
  }
  if (granted < 0) {
    refuse("that takes back more than {} was granted for this period", quote(grant.role));
  }
}

}  // namespace fairledger
