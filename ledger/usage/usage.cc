#include "ledger/usage/usage.h"

#include <span>

#include "allocator/role_path.h"
#include "ledger/history/known_names.h"
#include "ledger/history/provenance.h"
#include "ledger/usage/prices.h"
#include "ledger/usage/query_notes.h"
#include "ledger/usage/series.h"

namespace fairledger {
namespace {

// The cost is of all that has a rate. So without a choice, that is shown too.
ResourceChoice shown_resources(const UsageReport& report, const Opening& opening) {
  ResourceChoice choice = resource_choice(opening, report.query.resources);
  if (const std::optional<Rates>& rates = report.query.rates; rates && choice.chosen.empty()) {
    std::set<Kind> shown;
    for (const UsageReport::Row& row : report.rows) {
      for (const ResourceTime* totals : {&row.figures.used, &row.figures.offered_unused}) {
        for (const auto& [name, total] : *totals) {
          if (choice.shows(name) || rates->names(name)) {
            shown.insert(name);
          }
        }
      }
    }
    choice.chosen.assign(shown.begin(), shown.end());
  }
  return choice;
}

// Whether a row's cost follows from its totals alone.
bool are_flat(const Rates& rates) {
  return rates.entries.empty() &&
         std::ranges::none_of(rates.prices, [](const auto& price) { return is_gpu_type(price.first); });
}

void note_rates(UsageReport& report, const Rates& rates, const ResourceTime& all_used) {
  for (const auto& [name, total] : all_used) {
    const bool is_shown = report.total.used[name] != AmountTime();
    const bool is_priced = rates.names(name) || (is_gpu_type(name) && rates.names(Kind::gpus()));
    if (is_shown && !is_priced && are_flat(rates)) {
      report.notes.push_back(general_note("no_rate", "There is no rate for {}, so it costs nothing.", name.text()));
    } else if (!is_shown && rates.names(name)) {
      report.notes.push_back(general_note("cost_not_shown", "The cost includes {}, which is not shown.", name.text()));
    }
  }
}

void add_itemised_costs(const RecordedUse& use, UsageTally& tally, UsageReport& report, const Progress& progress) {
  Prices prices(use, report.query.rates.value());
  Note unpriced = unpriced_note();
  UsageQuery by_role = report.query;
  by_role.keys = by_role.row_keys();
  if (!by_role.goes_by(UsageKey::role)) {
    by_role.keys.push_back(UsageKey::role);
  }
  for (const UsageReport::Row& item : prices.itemised(by_role, {}, progress).rows) {
    tally.add_to_row_above(item, [&](UsageFigures& figures) { figures.cost += prices.cost_of(item, unpriced); });
  }
  add_note(report.notes, std::move(unpriced));
  if (!report.query.is_filtered() && report.query.within.is_whole()) {
    std::ranges::move(prices.unmatched(report.period), std::back_inserter(report.notes));
  }
}

void add_up(UsageReport& report, const UsageTally& tally, const Opening& opening) {
  report.rows = tally.rows();
  const std::uint64_t jobs = report.total.jobs;  // one job may be in several rows
  const std::optional<Rates>& rates = report.query.rates;
  const ResourceChoice choice = shown_resources(report, opening);
  ResourceTime all_used;
  for (UsageReport::Row& row : report.rows) {
    row.period = report.query.every ? row.period : report.period;
    if (rates && are_flat(*rates)) {
      row.figures.cost = rates->cost_of(row.figures.used);
    }
    all_used += row.figures.used;
    row.figures.used.keep_only(choice);
    row.figures.offered_unused.keep_only(choice);
    report.total += row.figures;
  }
  report.total.jobs = jobs;
  if (rates) {
    note_rates(report, *rates, all_used);
  }
  for (const Kind& name : report.query.resources) {
    if (!report.rows.empty() && all_used[name] == AmountTime()) {
      report.notes.push_back(general_note("resource_unused", "None of these jobs held {}.", name.text()));
    }
  }
  if (report.rows.empty()) {
    const bool names_a_tenant = !report.query.role.empty() || !report.query.user.empty();
    report.notes.push_back(general_note("nothing_used", "Nothing was used in this period{}.",
                                        names_a_tenant               ? " under that name"
                                        : report.query.is_filtered() ? " in that partition or under that QOS"
                                                                     : ""));
  }
}

UsageReport rows_of(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  UsageReport report{.ledger = journal.head(), .notes = opening_notes(journal), .query = query};
  const RecordedUse use(journal);
  report.period = reported_period(query, use.span(), report.notes);
  UsageTally tally(query, use.recorded_part(report.period), use.paths_of(query.role));
  if (use.history() != nullptr) {
    add_notes(report.notes, notes_on_record(use, query, report.period));
  }
  use.add_to(tally, report, progress);
  if (query.rates && !are_flat(*query.rates)) {
    add_itemised_costs(use, tally, report, progress);
  }
  add_up(report, tally, journal.opening());
  query.within.narrow(report.notes);
  return report;
}

}  // namespace

std::vector<UsageKey> UsageQuery::row_keys() const {
  std::vector<UsageKey> all = keys;
  for (const Level level : keys.empty() ? std::span(by) : std::span<const Level>()) {
    all.push_back(level == Level::role ? UsageKey::role : level == Level::user ? UsageKey::user : UsageKey::framework);
  }
  return all;
}

QueryFilter::QueryFilter(const UsageQuery& query, std::vector<RoleId> role_paths)
    : query_(query), role_paths_(std::move(role_paths)) {
  role_paths_.push_back(query.role);
}

bool QueryFilter::takes(const Tenant& tenant, const JobGroup& group) const {
  const auto has_tenant = [&](const RoleId& path) { return is_within(tenant.role.text(), path.text()); };
  const auto passes = [](const auto& filter, const auto& name) { return filter.empty() || name == filter; };
  return query_.within.has(tenant.role) && passes(query_.user, tenant.user) &&
         passes(query_.partition, group.partition) && passes(query_.qos, group.qos) &&
         (query_.role.empty() || std::ranges::any_of(role_paths_, has_tenant));
}

std::string_view RowSubject::name(UsageKey key) const {
  const std::array<const Name*, usage_key_names.size()> names{
      &tenant.role.name(), &tenant.user.name(), &tenant.framework.name(),
      &group.partition,    &group.qos,          &group.gpu_type,
      &group.state,        &group.job,          &group.node,
      &group.wckey};
  return names.at(static_cast<std::size_t>(key))->text();
}

UsageFigures& operator+=(UsageFigures& sum, const UsageFigures& more) {
  sum.jobs += more.jobs;
  sum.used += more.used;
  sum.offered_unused += more.offered_unused;
  sum.cost += more.cost;
  return sum;
}

UsageReport report_usage(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  UsageReport report = rows_of(journal, query, progress);
  if (report.rows.empty() && query.is_filtered()) {
    const KnownNames known = known_names(journal, query.within);
    UsageQuery by_path = query;
    by_path.role = known.role_named(query.role);
    if (by_path.role != query.role) {
      report = rows_of(journal, by_path, progress);
    }
    const Notes unknown = notes_on_unknown_names(known, report.query);
    report.notes.insert(report.notes.begin(), unknown.begin(), unknown.end());
    report.caveats = unknown.size();
  }
  if (query.with_series && !report.rows.empty()) {
    add_series(journal, report, progress);
  }
  return report;
}

}  // namespace fairledger
