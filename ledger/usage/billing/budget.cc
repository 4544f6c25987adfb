#include "ledger/budget.h"

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/history/name_resolver.h"
#include "ledger/history/provenance.h"
#include "ledger/usage/billing/bills.h"
#include "ledger/usage/billing/grant_pool.h"
#include "ledger/usage/billing/grants.h"
#include "ledger/usage/billing/usage_factors.h"

namespace fairledger {
namespace {

using Budget = BudgetReport::Row;

// The rows of grants, which are in order, by role and unit.
template <class Rows>
auto pooled(Rows& rows) {
  std::vector<std::vector<decltype(rows.data())>> pools;
  for (auto& row : rows) {
    if (pools.empty() || row.is_slurms() || pools.back().back()->role != row.role ||
        pools.back().back()->unit != row.unit) {
      pools.emplace_back();
    }
    pools.back().push_back(&row);
  }
  return pools;
}

// A grant may have been made before the record had its names, or under another spelling of them.
std::vector<Entered<BudgetGrant>> grants_by_known_names(const RecordedUse& use, const BillingState& state) {
  std::vector<Entered<BudgetGrant>> grants = state.grants();
  const NameResolver names(use.journal(), NameResolver::Unknown::taken);
  std::optional<KnownNames> known;
  for (auto& [stamp, grant, size] : grants) {
    grant.unit.resource = grant.unit.is_money() ? Kind() : names.resource(grant.unit.resource);
    if (grant.role.text() != lowercase(grant.role.text())) {
      known = known ? known : known_names(use.journal());
      grant.role = RoleId(spelt_as_in(known->accounts, spelt_as_in(known->roles, grant.role.name())));
    }
  }
  return grants;
}

// Adds what each grant's roles have spent.
class Spending {
 public:
  Spending(const RecordedUse& use, const BillingState& state, const BudgetQuery& query, std::vector<Budget>& budgets)
      : use_(use), state_(state), query_(query), budgets_(budgets) {
    for (std::vector<Budget*>& rows : pooled(budgets)) {
      GrantPool& pool = pools_.emplace_back(std::move(rows));
      // A grant stays with an account that moves.
      const RoleId& role = pool.first().role;
      std::vector<RoleId> paths = use.paths_of(RoleId(own_name_of(role.text())));
      paths.pop_back();
      if (std::ranges::count(paths, role) == 0) {
        paths = use.paths_of(role);
      }
      for (const RoleId& each : pool.first().is_known ? std::set(paths.begin(), paths.end()) : std::set<RoleId>()) {
        by_path_[each].push_back(&pool);
      }
    }
  }

  Notes add(const Rates& rates, const Progress& progress) {
    std::vector<Instant> cuts;
    UsageQuery query = usage_query(cuts);
    Prices prices = state_.prices(use_, rates);
    UsageReport items = prices.itemised(query, cuts, progress);
    std::ranges::for_each(items.rows, [&](const UsageReport::Row& row) { add_use(row, prices); });
    if (const JobChoice jobs = credited_jobs(state_); !jobs.takes_all()) {
      query.keys.push_back(UsageKey::job);
      for (const UsageReport::Row& row : prices.itemised(query, cuts, {}, jobs).rows) {
        add_money(row.tenant.role, row.period, -prices.cost_of(row));
      }
    }
    for (const auto& [stamp, credit, size] : state_.credits()) {
      add_money(credit.role, last_moment_of(credit.month), -credit.amount);
    }
    for (const auto& [stamp, charge, size] : state_.charges()) {
      add_money(charge.role, last_moment_of(charge.month), charge.amount);
    }
    const double days = std::chrono::duration<double>(recent_.length()) / std::chrono::days(1);
    for (GrantPool& pool : pools_) {
      pool.settle(use_.span().to, {static_cast<Int128>(static_cast<double>(recently_spent_[&pool]) / days)});
    }
    add_note(items.notes, std::move(unpriced_));
    if (factors_ && !factors_->are_known()) {
      items.notes.push_back(general_note("unknown_usage_factors",
                                         "The ledger lacks Slurm's QOS, so billing counts with a UsageFactor of 1."));
    }
    return std::move(items.notes);
  }

 private:
  UsageQuery usage_query(std::vector<Instant>& cuts) {
    UsageQuery query{.period = recent_, .zone = query_.zone, .keys = {UsageKey::role}, .within = query_.within};
    cuts.push_back(recent_.from);
    for (const Budget& budget : budgets_) {
      query.period.extend_to(budget.period);
      cuts.insert(cuts.end(), {budget.period.from, budget.period.to});
      if (!budget.unit.is_money()) {
        query.resources.push_back(budget.unit.resource);
      }
    }
    if (std::ranges::count(query.resources, billing_kind()) != 0) {
      query.keys.push_back(UsageKey::qos);
      std::ranges::copy(factors_.emplace(use_).changes(), std::back_inserter(cuts));
    }
    query.period = query.period.clipped_to(use_.span());
    std::ranges::copy(query_.zone.boundaries(query.period, CalendarUnit::day, UsageQuery::max_periods),
                      std::back_inserter(cuts));
    return query;
  }

  // As far as the record has it.
  Period last_moment_of(Month month) const {
    const Period period = state_.period_of(month, query_.zone);
    const Instant time = std::clamp(use_.span().to, period.from + Duration(1), period.to);
    return {time - Duration(1), time};
  }

  // With the place in the tree by which the role is under each.
  template <class Visit>
  void for_each_pool_over(const RoleId& role, Visit visit) {
    for (RoleId above = role; !above.empty(); above = parent_of(above)) {
      if (const auto found = by_path_.find(above); found != by_path_.end()) {
        std::ranges::for_each(found->second, [&](GrantPool* pool) { visit(*pool, above); });
      }
    }
  }

  void add_use(const UsageReport::Row& row, Prices& prices) {
    std::optional<Money> cost;
    for_each_pool_over(row.tenant.role, [&](GrantPool& pool, const RoleId& top) {
      const BudgetUnit& unit = pool.first().unit;
      BudgetAmount amount;
      if (unit.is_money()) {
        cost = cost ? cost : prices.cost_of(row, unpriced_);
        amount = {cost->billionths};
      } else if (unit.resource == billing_kind()) {
        amount = factors_.value().counted(row, unit.resource);
      } else {
        amount = {billionths_of_hours(unit.resource, row.figures.used[unit.resource])};
      }
      if (amount != BudgetAmount()) {
        pool.add(row.period, top, row.tenant.role, amount);
        recently_spent_[&pool] += recent_.contains(row.period.from) ? amount.billionths : 0;
      }
    });
  }

  void add_money(const RoleId& role, const Period& period, Money amount) {
    for_each_pool_over(role, [&](GrantPool& pool, const RoleId& top) {
      if (pool.first().unit.is_money() && amount != Money()) {
        pool.add(period, top, role, {amount.billionths});
      }
    });
  }

  const RecordedUse& use_;
  const BillingState& state_;
  const BudgetQuery& query_;
  std::vector<Budget>& budgets_;
  Period recent_ = use_.span().clipped_to({use_.span().to - BudgetReport::pace_period, never});
  std::deque<GrantPool> pools_;
  absl::flat_hash_map<RoleId, std::vector<GrantPool*>> by_path_;
  std::map<GrantPool*, Int128> recently_spent_;
  std::optional<UsageFactors> factors_;
  Note unpriced_ = unpriced_note();
};

// Sums of rounded parts are not good to the last billionth.
void round_amounts(Budget& budget) {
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
  for (const std::vector<Budget*>& pool : pooled(budgets)) {
    Instant last_begun = Instant::min();
    for (const Budget* budget : pool) {
      last_begun = budget->period.from < now ? budget->period.from : last_begun;
    }
    for (Budget* budget : pool) {
      budget->is_current = budget->period.from < now && budget->period.to > last_begun;
    }
  }
}

// Returns a caveat for each currency that has no prices.
Notes mark_unknown(std::vector<Budget>& budgets, const std::optional<Rates>& rates) {
  Notes caveats;
  for (Budget& budget : budgets) {
    budget.is_known =
        !budget.unit.is_money() ||
        (rates && (rates->currency.empty() || lowercase(rates->currency) == lowercase(budget.unit.currency)));
    if (!budget.is_known) {
      add_note(caveats, general_note("no_prices",
                                     "What is spent in {} is unknown, since there are no prices in it; give them with "
                                     "--rates FILE.",
                                     budget.unit.currency));
    }
  }
  return caveats;
}

Notes notes_on_budgets(const RecordedUse& use, const std::vector<Budget>& budgets, const Zone& zone) {
  Notes notes;
  const Instant first =
      std::ranges::min_element(budgets, {}, [](const Budget& budget) { return budget.period.from; })->period.from;
  if (use.span().from - first >= ObservedHistory::shortest_gap) {
    notes.push_back(general_note("record_begins",
                                 "The record begins only at {}, so what was spent before then is missing.",
                                 zone.rfc3339(use.span().from)));
  }
  if (use.span().length() < BudgetReport::pace_period) {
    notes.push_back(general_note("short_record", "The pace is that of the whole record, which has only {}.",
                                 format_duration(use.span().length())));
  }
  if (use.history() != nullptr) {
    add_notes(notes, use.history()->notes({first, use.span().to}, zone));
  }
  return notes;
}

}  // namespace

double BudgetReport::Row::part_spent() const {
  if (granted.billionths == 0) {
    return spent.billionths > 0 ? std::numeric_limits<double>::infinity() : 0;
  }
  return static_cast<double>(spent.billionths) / static_cast<double>(granted.billionths);
}

std::vector<BudgetReport::Row> standings_of(const BudgetReport& report) {
  std::vector<Budget> standings;
  for (std::vector<const Budget*>& pool : pooled(report.rows)) {
    std::erase_if(pool, [](const Budget* budget) { return !budget->is_current; });
    const auto has_ended = [&](const Budget* budget) { return budget->period.to < report.at; };
    if (!std::ranges::all_of(pool, has_ended)) {
      std::erase_if(pool, has_ended);
    }
    for (const Budget* budget : pool) {
      if (budget == pool.front()) {
        standings.push_back(*budget);
      } else {
        standings.back().granted.billionths += budget->granted.billionths;
        standings.back().spent.billionths += budget->spent.billionths;
        standings.back().name.clear();
      }
    }
  }
  return standings;
}

BudgetReport report_budgets(const Journal& journal, const BillingState& state, const BudgetQuery& query,
                            const Progress& progress) {
  BudgetReport report{journal.head()};
  const RecordedUse use(journal);
  const RoleScope asked = query.role.empty() ? RoleScope() : RoleScope(use.paths_of(query.role));
  const auto is_shown = [&](const Budget& budget) { return asked.has(budget.role) && query.within.has(budget.role); };
  report.at = use.span().is_nothing() ? std::nullopt : std::optional(use.span().to);
  report.rows = rows_of_grants(grants_by_known_names(use, state), report.at.value_or(Instant()));
  std::erase_if(report.rows, std::not_fn(is_shown));
  const std::optional<Rates> rates = state.open_rates(query.rates);
  report.notes = mark_unknown(report.rows, rates);
  report.caveats = report.notes.size();
  add_notes(report.notes, opening_notes(journal));
  if (!report.rows.empty() && !use.span().empty()) {
    add_notes(report.notes, Spending(use, state, query, report.rows).add(rates.value_or(Rates()), progress));
    mark_current(report.rows, use.span().to);
  }
  add_slurm_budgets(use, query.zone, is_shown, report);
  if (!report.rows.empty() && !use.span().empty()) {
    add_notes(report.notes, notes_on_budgets(use, report.rows, query.zone));
  }
  std::ranges::for_each(report.rows, round_amounts);
  if (!asked.is_whole()) {
    keep_parts(report.notes, [&](const Note::Part& part) { return asked.has(part.role); });
  }
  query.within.narrow(report.notes);
  return report;
}

}  // namespace fairledger
