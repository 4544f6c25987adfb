#include "ledger/budget.h"

#include <fmt/format.h>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/history/known_names.h"
#include "ledger/history/provenance.h"
#include "ledger/usage/billing/bills.h"

namespace fairledger {
namespace {

using Budget = BudgetReport::Row;

std::vector<Budget> budgets_of(std::vector<Entered<BudgetGrant>> grants) {
  std::ranges::stable_sort(grants, {}, [](const Entered<BudgetGrant>& each) {
    return std::tuple(split(each.body.role.text(), "/"), each.body.unit.text(), each.body.period.from);
  });
  std::vector<Budget> budgets;
  for (const Entered<BudgetGrant>& entered : grants) {
    const BudgetGrant& grant = entered.body;
    if (budgets.empty() || budgets.back().role != grant.role || budgets.back().unit != grant.unit ||
        budgets.back().period.to <= grant.period.from) {
      budgets.push_back({grant.role, grant.unit, grant.period});
    }
    budgets.back().period.extend_to(grant.period);
    budgets.back().grants.push_back(entered);
    budgets.back().granted.billionths += grant.amount.billionths;
  }
  return budgets;
}

// Adds what each budget's roles have spent.
class Spending {
 public:
  Spending(const RecordedUse& use, const BillingState& state, const BudgetQuery& query, std::vector<Budget>& budgets)
      : use_(use), state_(state), query_(query), budgets_(budgets) {
    for (Budget& budget : budgets) {
      // A grant stays with an account that moves.
      std::vector<RoleId> paths = use.paths_of(RoleId(own_name_of(budget.role.text())));
      paths.pop_back();
      if (std::ranges::count(paths, budget.role) == 0) {
        paths = use.paths_of(budget.role);
      }
      for (const RoleId& each : std::set(paths.begin(), paths.end())) {
        by_path_[each].push_back(&budget);
      }
    }
  }

  std::vector<std::string> add(const Rates& rates, const Progress& progress) {
    UsageQuery query{.period = recent_, .zone = query_.zone, .keys = {UsageKey::role}, .within = query_.within};
    std::vector<Instant> cuts{recent_.from};
    for (const Budget& budget : budgets_) {
      query.period.extend_to(budget.period);
      cuts.insert(cuts.end(), {budget.period.from, budget.period.to});
      if (!budget.unit.is_money()) {
        query.resources.push_back(budget.unit.resource);
      }
    }
    query.period = query.period.clipped_to(use_.span());
    std::ranges::copy(query_.zone.boundaries(query.period, CalendarUnit::day, UsageQuery::max_periods),
                      std::back_inserter(cuts));
    Prices prices = state_.prices(use_, rates);
    UsageReport items = prices.itemised(query, cuts, progress);
    std::ranges::for_each(items.rows, [&](const UsageReport::Row& row) { add_use(row, prices); });
    if (const JobChoice jobs = credited_jobs(state_); !jobs.takes_all()) {
      query.keys.push_back(UsageKey::job);
      for (const UsageReport::Row& row : prices.itemised(query, cuts, {}, jobs).rows) {
        add_credit(row.tenant.role, row.period, prices.cost_of(row));
      }
    }
    for (const auto& [stamp, credit, size] : state_.credits()) {
      const Period month = state_.period_of(credit.month, query_.zone);
      const Instant time = std::clamp(use_.span().to, month.from + Duration(1), month.to);
      add_credit(credit.role, {time - Duration(1), time}, credit.amount);
    }
    for (const auto& [budget, spent] : recently_spent_) {
      const double days = std::chrono::duration<double>(recent_.length()) / std::chrono::days(1);
      budget->daily_pace = {static_cast<Int128>(static_cast<double>(spent) / days)};
    }
    if (!unpriced_.empty()) {
      items.notes.push_back(unpriced_note(unpriced_));
    }
    return std::move(items.notes);
  }

 private:
  // With the place in the tree by which the role is under each.
  template <class Visit>
  void for_each_budget_over(const RoleId& role, Visit visit) {
    for (RoleId above = role; !above.empty(); above = parent_of(above)) {
      if (const auto found = by_path_.find(above); found != by_path_.end()) {
        std::ranges::for_each(found->second, [&](Budget* budget) { visit(*budget, above); });
      }
    }
  }

  void spend(Budget& budget, const RoleId& top, const RoleId& role, const Period& period, Int128 billionths) {
    if (billionths == 0 || !budget.is_known || !budget.period.contains(period.from)) {
      return;
    }
    budget.spent.billionths += billionths;
    budget.spent_by[std::min(period.to, use_.span().to)].billionths += billionths;
    for (RoleId below = role; below != top; below = parent_of(below)) {
      budget.spent_below[below].billionths += billionths;
    }
  }

  void add_use(const UsageReport::Row& row, Prices& prices) {
    std::optional<Money> cost;
    for_each_budget_over(row.tenant.role, [&](Budget& budget, const RoleId& top) {
      const Kind& resource = budget.unit.resource;
      if (budget.unit.is_money() && budget.is_known && !cost) {
        cost = prices.cost_of(row, unpriced_);
      }
      const Int128 billionths = budget.unit.is_money() ? cost.value_or(Money()).billionths
                                                       : billionths_of_hours(resource, row.figures.used[resource]);
      spend(budget, top, row.tenant.role, row.period, billionths);
      if (recent_.contains(row.period.from) && budget.is_known) {
        recently_spent_[&budget] += billionths;
      }
    });
  }

  void add_credit(const RoleId& role, const Period& period, Money amount) {
    for_each_budget_over(role, [&](Budget& budget, const RoleId& top) {
      spend(budget, top, role, period, budget.unit.is_money() ? -amount.billionths : 0);
    });
  }

  const RecordedUse& use_;
  const BillingState& state_;
  const BudgetQuery& query_;
  std::vector<Budget>& budgets_;
  Period recent_ = use_.span().clipped_to({use_.span().to - BudgetReport::pace_period, never});
  absl::flat_hash_map<RoleId, std::vector<Budget*>> by_path_;
  std::map<Budget*, Int128> recently_spent_;
  ResourceTime unpriced_;
};

// Turns the days' amounts into running totals.
void add_outlook(Budget& budget, Instant now) {
  Int128 spent = 0;
  for (auto& [time, amount] : budget.spent_by) {
    spent += amount.billionths;
    amount = {spent};
    budget.runs_out =
        spent < budget.granted.billionths ? std::nullopt : std::optional(budget.runs_out.value_or(time - Duration(1)));
  }
  if (!budget.runs_out && now < budget.period.to && budget.daily_pace.billionths > 0) {
    const Instant from = std::max(now, budget.period.from);
    const std::chrono::duration<double, std::chrono::days::period> left(
        static_cast<double>(budget.left().billionths) / static_cast<double>(budget.daily_pace.billionths));
    if (left < latest_time - from) {
      budget.runs_out = from + std::chrono::round<std::chrono::seconds>(left);
    }
  }
  // Sums of rounded parts are not good to the last billionth.
  const Int128 step = budget.unit.is_money() ? Money::cent : 1000;
  const auto round = [&](BudgetAmount& amount) {
    amount = {rounded_to_cents({amount.billionths * (Money::cent / step)}).billionths / (Money::cent / step)};
  };
  round(budget.spent);
  round(budget.daily_pace);
  std::ranges::for_each(budget.spent_below, [&](auto& each) { round(each.second); });
  std::ranges::for_each(budget.spent_by, [&](auto& each) { round(each.second); });
}

void mark_current(std::vector<Budget>& budgets, Instant now) {
  for (std::size_t index = 0; index < budgets.size(); ++index) {
    Budget& budget = budgets[index];
    budget.is_current = budget.period.from < now;
    if (budget.is_current && index > 0 && budgets[index - 1].role == budget.role &&
        budgets[index - 1].unit == budget.unit) {
      budgets[index - 1].is_current = false;
    }
  }
}

// Returns a caveat for each currency that has no prices.
std::set<std::string> mark_unknown(std::vector<Budget>& budgets, const std::optional<Rates>& rates) {
  std::set<std::string> caveats;
  for (Budget& budget : budgets) {
    budget.is_known =
        !budget.unit.is_money() || (rates && (rates->currency.empty() || rates->currency == budget.unit.currency));
    if (!budget.is_known) {
      caveats.insert(
          fmt::format("What is spent in {} is unknown, since there are no prices in it; give them with --rates FILE.",
                      budget.unit.currency));
    }
  }
  return caveats;
}

}  // namespace

double BudgetReport::Row::part_spent() const {
  if (granted.billionths == 0) {
    return spent.billionths > 0 ? std::numeric_limits<double>::infinity() : 0;
  }
  return static_cast<double>(spent.billionths) / static_cast<double>(granted.billionths);
}

BudgetReport report_budgets(const Journal& journal, const BillingState& state, const BudgetQuery& query,
                            const Progress& progress) {
  BudgetReport report{journal.head()};
  const RecordedUse use(journal);
  const RoleScope asked = query.role.empty() ? RoleScope() : RoleScope(use.paths_of(query.role));
  report.rows = budgets_of(state.grants());
  std::erase_if(report.rows,
                [&](const Budget& budget) { return !asked.has(budget.role) || !query.within.has(budget.role); });
  const std::optional<Rates> rates = state.open_rates(query.rates);
  std::ranges::copy(mark_unknown(report.rows, rates), std::back_inserter(report.notes));
  report.caveats = report.notes.size();
  std::ranges::move(opening_notes(journal), std::back_inserter(report.notes));
  report.at = use.span().is_nothing() ? std::nullopt : std::optional(use.span().to);
  if (report.rows.empty() || use.span().empty()) {
    query.within.hide_other_names(report.notes);
    return report;
  }
  const Instant now = use.span().to;
  const Instant first =
      std::ranges::min(report.rows, {}, [](const Budget& budget) { return budget.period.from; }).period.from;
  if (use.span().from - first >= ObservedHistory::shortest_gap) {
    report.notes.push_back(fmt::format("The record begins only at {}, so what was spent before then is missing.",
                                       query.zone.rfc3339(use.span().from)));
  }
  if (now - use.span().from < BudgetReport::pace_period) {
    report.notes.push_back(
        fmt::format("The pace is that of the whole record, which has only {}.", format_duration(use.span().length())));
  }
  if (use.history() != nullptr) {
    std::ranges::move(use.history()->notes({first, now}, query.zone), std::back_inserter(report.notes));
  }
  std::ranges::move(Spending(use, state, query, report.rows).add(rates.value_or(Rates()), progress),
                    std::back_inserter(report.notes));
  std::ranges::for_each(report.rows, [&](Budget& budget) { add_outlook(budget, now); });
  mark_current(report.rows, now);
  query.within.hide_other_names(report.notes);
  return report;
}

}  // namespace fairledger
