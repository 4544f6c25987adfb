#include "ledger/usage/billing/bills.h"

#include <fmt/format.h>

#include "ledger/history/provenance.h"
#include "ledger/usage/billing/record_changes.h"

namespace fairledger {
namespace {

// Sorted, with those of one key added up.
void merge_lines(std::vector<BillLine>& lines) {
  std::ranges::stable_sort(lines, [](const BillLine& a, const BillLine& b) { return a.key() < b.key(); });
  std::vector<BillLine> merged;
  for (BillLine& line : lines) {
    if (merged.empty() || merged.back().key() != line.key()) {
      merged.push_back(std::move(line));
    } else {
      merged.back().used += line.used;
      merged.back().amount += line.amount;
    }
  }
  lines = std::move(merged);
}

// Fills in the lines of the bills, and what is unpriced, in one pass. Returns that pass's notes.
std::vector<std::string> add_lines(Prices& prices, std::vector<Bill>& bills, const Zone& zone,
                                   const Progress& progress) {
  using enum UsageKey;
  if (bills.empty()) {
    return {};
  }
  std::vector<Instant> cuts;
  std::ranges::for_each(bills, [&](const Bill& bill) { cuts.insert(cuts.end(), {bill.period.from, bill.period.to}); });
  UsageReport items = prices.itemised(
      {.period = {cuts.front(), cuts.back()}, .zone = zone, .keys = {role, user, partition, qos}}, cuts, progress);
  for (const UsageReport::Row& row : items.rows) {
    const auto bill =
        std::ranges::find_if(bills, [&](const Bill& each) { return each.period.contains(row.period.from); });
    if (bill == bills.end()) {
      continue;
    }
    for (const auto& [resource, used, price] : prices.parts_of(row)) {
      if (price) {
        bill->lines.push_back({row.tenant.role,
                               row.tenant.user,
                               row.group.partition,
                               row.group.qos,
                               resource,
                               *price,
                               used,
                               {},
                               bill->month});
      } else {
        bill->unpriced.push_back({.role = row.tenant.role, .resource = resource, .used = used, .month = bill->month});
      }
    }
  }
  for (Bill& bill : bills) {
    merge_lines(bill.lines);
    merge_lines(bill.unpriced);
    for (BillLine& line : bill.lines) {
      line.amount = cost_in_cents_at(line.price, line.resource, line.used);
    }
  }
  return std::move(items.notes);
}

// A job gets back what it costs by today's record, in each month at that month's rates.
std::map<Month, std::vector<BillLine>> credit_lines(const BillingState& state, Prices prices) {
  std::vector<std::map<std::pair<RoleId, UserId>, Money>> costs(state.credits().size());
  if (const JobChoice jobs = credited_jobs(state); !jobs.takes_all()) {
    for (const UsageReport::Row& row :
         prices.itemised({.keys = {UsageKey::role, UsageKey::user, UsageKey::job}}, {}, {}, jobs).rows) {
      costs.at(std::stoul(std::string(row.group.job.text())))[{row.tenant.role, row.tenant.user}] +=
          prices.cost_of(row);
    }
  }
  std::map<Month, std::vector<BillLine>> lines;
  for (std::size_t index = 0; index < costs.size(); ++index) {
    const auto& [stamp, credit, size] = state.credits()[index];
    if (costs[index].empty()) {
      costs[index][{credit.role, UserId()}] = credit.amount;
    }
    for (const auto& [payer, cost] : costs[index]) {
      lines[credit.month].push_back({.role = payer.first,
                                     .user = payer.second,
                                     .amount = -rounded_to_cents(cost),
                                     .month = credit.month,
                                     .credit = stamp.number,
                                     .job = credit.job ? credit.job->job : JobId(),
                                     .reason = credit.reason,
                                     .actor = stamp.actor});
    }
  }
  return lines;
}

// What `due` has beyond all that was billed for that closed month, of its credits or else of its use.
std::vector<BillLine> still_due(const BillingState& state, Month month, std::vector<BillLine> due, bool of_credits) {
  const auto take_off = [&](const std::vector<BillLine>& billed) {
    for (const BillLine& line : billed) {
      if (line.month == month && (line.credit != EntryNumber()) == of_credits) {
        due.push_back(line);
        due.back().used = AmountTime() - line.used;
        due.back().amount = -line.amount;
      }
    }
  };
  const Bill& bill = state.closed().at(month).body.bill;
  take_off(of_credits ? bill.credits : bill.lines);
  std::ranges::for_each(state.closed(), [&](const auto& each) { take_off(each.second.body.bill.adjustments); });
  merge_lines(due);
  std::erase_if(due, [](const BillLine& line) { return line.amount == Money(); });
  return due;
}

class Adjuster {
 public:
  Adjuster(const RecordedUse& use, const BillingState& state, std::vector<Bill>& bills)
      : use_(use), state_(state), bills_(bills) {}

  void adjust_use(Prices prices, const Progress& progress) {
    std::vector<Bill> restated;
    for (const auto& [month, entered] : state_.closed()) {
      const Period& period = entered.body.bill.period;
      if (target_of(month) != nullptr && changes_since(month).may_touch(period)) {
        restated.push_back({month, period});
      }
    }
    add_lines(prices, restated, {}, progress);
    for (Bill& bill : restated) {
      std::vector<BillLine> due = still_due(state_, bill.month, std::move(bill.lines), /*of_credits=*/false);
      const auto causes = due.empty() ? RecordChanges::Causes() : changes_since(bill.month).causes_in(bill.period);
      for (BillLine& line : due) {
        const auto cause = causes.find({line.role, line.user});
        add(std::move(line), cause == causes.end() ? "late use, recorded after the month was billed" : cause->second);
      }
    }
  }

  void adjust_credits(std::map<Month, std::vector<BillLine>>& credits) {
    for (const auto& [month, entered] : state_.closed()) {
      if (target_of(month) != nullptr) {
        for (const BillLine& line : still_due(state_, month, credits[month], /*of_credits=*/true)) {
          add(line, fmt::format("the credit of job {} follows a change in what that job costs", quote(line.job)));
        }
      }
    }
  }

 private:
  Bill* target_of(Month closed) {
    const auto found = std::ranges::find(bills_, state_.first_open_after(closed), &Bill::month);
    return found == bills_.end() ? nullptr : &*found;
  }

  const RecordChanges& changes_since(Month closed) {
    const LedgerSize size = state_.settled_at(closed);
    return changes_.try_emplace(size, use_, size).first->second;
  }

  void add(BillLine line, std::string_view cause) {
    line.reason = fmt::format("{}: {}", to_text(line.month), cause);
    target_of(line.month)->adjustments.push_back(std::move(line));
  }

  const RecordedUse& use_;
  const BillingState& state_;
  std::vector<Bill>& bills_;
  std::map<LedgerSize, RecordChanges> changes_;
};

std::vector<std::string> record_notes(const RecordedUse& use, const Period& period, const Zone& zone) {
  std::vector<std::string> notes = opening_notes(use.journal());
  if (use.history() != nullptr) {
    std::ranges::remove_copy_if(use.history()->notes(period, zone), std::back_inserter(notes), is_gap_note);
  }
  if (period.contains(use.span().from) && use.span().from - period.from >= ObservedHistory::shortest_gap) {
    notes.push_back(fmt::format("The record begins only at {}.", zone.rfc3339(use.span().from)));
  }
  return notes;
}

void check_lines(Month month, std::string_view what, const std::vector<BillLine>& kept,
                 const std::vector<BillLine>& due) {
  const auto [in_kept, in_due] = std::ranges::mismatch(kept, due, [](const BillLine& a, const BillLine& b) {
    return a.key() == b.key() && std::tie(a.used, a.amount, a.month) == std::tie(b.used, b.amount, b.month);
  });
  if (in_kept != kept.end() || in_due != due.end()) {
    report_damage("the {} of {} are not what the records give; the first that differs is of role {}", what,
                  to_text(month), quote(in_kept == kept.end() ? in_due->role : in_kept->role));
  }
}

}  // namespace

JobChoice credited_jobs(const BillingState& state) {
  JobChoice jobs;
  for (std::size_t index = 0; index < state.credits().size(); ++index) {
    if (const std::optional<CreditedJob>& job = state.credits()[index].body.job) {
      jobs.add(*job, Name(std::to_string(index)));
    }
  }
  return jobs;
}

std::vector<Bill> open_bills(const RecordedUse& use, const BillingState& state, const MonthPeriods& months,
                             const Rates& rates, const Zone& zone, const Progress& progress) {
  std::vector<Bill> bills;
  for (const auto& [month, period] : months) {
    bills.push_back({.month = month,
                     .period = period,
                     .zone = zone.name(),
                     .rates = rates,
                     .gaps = use.gaps_in(period, zone),
                     .notes = record_notes(use, period, zone)});
  }
  Prices prices = state.prices(use, rates);
  std::ranges::move(add_lines(prices, bills, zone, progress), std::back_inserter(bills.front().notes));
  bills.front().unmatched_prices = prices.unmatched({bills.front().period.from, bills.back().period.to});
  std::map<Month, std::vector<BillLine>> credits = credit_lines(state, prices);
  for (Bill& bill : bills) {
    bill.credits = credits[bill.month];
  }
  Adjuster adjuster(use, state, bills);
  adjuster.adjust_use(prices, progress);
  adjuster.adjust_credits(credits);
  return bills;
}

std::size_t check_closed_months(const Journal& journal, const Progress& progress) {
  BillingState state;
  auto entries = journal.billing_entries();
  for (auto& [size, entry] : entries) {
    const BillingState before = std::holds_alternative<MonthClosed>(entry.body) ? state : BillingState();
    state.follow(size, entry);
    if (const auto* const closing = std::get_if<MonthClosed>(&entry.body)) {
      const Bill& kept = closing->bill;
      const Bill due = on_stored_data([&] {
        return open_bills(RecordedUse(journal, closing->basis), before, {{kept.month, kept.period}}, kept.rates, {}, {})
            .front();
      });
      check_lines(kept.month, "lines", kept.lines, due.lines);
      check_lines(kept.month, "credits", kept.credits, due.credits);
      check_lines(kept.month, "adjustments", kept.adjustments, due.adjustments);
    }
    if (progress) {
      progress(static_cast<double>(number(entry.stamp.number)) / static_cast<double>(entries.size()));
    }
  }
  return state.closed().size();
}

}  // namespace fairledger
