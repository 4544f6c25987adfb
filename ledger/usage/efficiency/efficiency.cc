#include "ledger/usage/efficiency/efficiency.h"

#include <algorithm>
#include "allocator/resource_names.h"
#include "ledger/history/provenance.h"
#include "ledger/history/vocabulary.h"
#include "ledger/text/amount_text.h"
#include "ledger/usage/efficiency/measured_runs.h"
#include "ledger/usage/efficiency/recurring_jobs.h"
#include "ledger/usage/prices.h"
#include "ledger/usage/query_notes.h"

namespace fairledger {
namespace {

void add_measured_time(MeasuredTime& sum, const MeasuredTime& more) {
  sum.allocated += more.allocated;
  sum.used += more.used;
  sum.excused += more.excused;
}

// As a row of use, which has a price.
UsageReport::Row as_use(const EfficiencyReport::Row& item, AmountTime (MeasuredTime::*idle)() const) {
  UsageReport::Row row{{item.tenant, item.period, item.group}};
  for (std::uint8_t part = 0; part < EfficiencyFigures::part_count; ++part) {
    row.figures.used.add(EfficiencyFigures::kind_of(static_cast<EfficiencyFigures::Part>(part)),
                         (item.figures.of.at(part).*idle)());
  }
  if (const std::string_view type = item.group.gpu_type.text(); !type.empty() && type != "unknown" && type != "none") {
    row.figures.used.add(Kind(fmt::format("gpus/{}", type)), row.figures.used[Kind::gpus()]);
  }
  return row;
}

void add_idle_costs(const RecordedUse& use, const UsageQuery& asked, const Period& period, Prices& prices,
                    EfficiencyTally& tally, const Progress& progress) {
  auto [query, cuts] = prices.itemising(asked);
  if (!query.goes_by(UsageKey::gpu_type) && std::ranges::any_of(query.resources, is_gpu_type)) {
    query.keys.push_back(UsageKey::gpu_type);
  }
  EfficiencyTally items(query, use.recorded_part(period), use.paths_of(query.role));
  items.itemise(cuts);
  add_measured_runs(*use.history(), query, period, items, progress);
  for (const EfficiencyReport::Row& item : items.rows()) {
    tally.add_to_row_above(item, [&](EfficiencyFigures& figures) {
      figures.idle_cost += prices.cost_of(as_use(item, &MeasuredTime::idle));
      figures.own_idle_cost += prices.cost_of(as_use(item, &MeasuredTime::own_idle));
    });
  }
}

// An idle GPU weighs as much as the cpus that are the same part of all that was measured.
void put_worst_first(EfficiencyReport& report) {
  using enum EfficiencyFigures::Part;
  const auto part_of_all = [&](const EfficiencyFigures& figures, EfficiencyFigures::Part part) {
    const AmountTime all = report.total.of.at(part).allocated;
    return all == AmountTime() ? 0 : figures.of.at(part).own_idle().hours() / all.hours();
  };
  std::ranges::stable_sort(report.rows, {}, [&](const EfficiencyReport::Row& row) {
    const EfficiencyFigures& figures = row.figures;
    return std::tuple(row.period.from, -std::max(part_of_all(figures, cpus), part_of_all(figures, gpus)),
                      -figures.of[mem].own_idle().count, -figures.of[cpus].idle().count, figures.measured_jobs == 0);
  });
}

void note_what_is_unmeasured(const MeasuredCounts& counts, const Vocabulary& words, EfficiencyReport& report) {
  const auto lead_with = [&](Note note) {
    report.notes.insert(report.notes.begin(), std::move(note));
    ++report.caveats;
  };
  if (counts.jobs == 0) {
    report.notes.push_back(general_note("nothing_used", "No such {} ran in this period.", words.run));
  } else if (counts.measured_jobs == 0) {
    lead_with(
        general_note("unmeasured", "The record does not say what any of these {}s really used. {}", words.run,
                     words.scheduler == Vocabulary::Scheduler::slurm
                         ? "Slurm measures that if JobAcctGatherType is set, and it is then in the steps of a job."
                         : "Only Slurm's accounting or a CSV file can tell that."));
  } else if (counts.measured_jobs < counts.jobs) {
    Note note = general_note(
        "unmeasured", "Of {} jobs, {} were not measured, or have not ended. They count neither as idle nor as busy.",
        format_number(counts.jobs), format_number(counts.jobs - counts.measured_jobs));
    2 * counts.measured_jobs < counts.jobs ? lead_with(std::move(note)) : report.notes.push_back(std::move(note));
  }
  add_note(report.notes, counts.on_unknown_nodes);
  if (counts.lacks_all_nodes) {
    report.notes.push_back(general_note(
        "unknown_nodes", "The sizes of the nodes are not in the ledger, so no idle memory is held against anyone."));
  }
  if (report.total.of[EfficiencyFigures::gpus].allocated != AmountTime()) {
    report.notes.push_back(general_note(
        "gpu_samples",
        "Slurm keeps each task's highest sample of GPU use, so GPUs may have been less busy than is shown."));
  }
}

EfficiencyReport efficiency_rows(const RecordedUse& use, const UsageQuery& query, const Progress& progress) {
  EfficiencyReport report{.ledger = use.journal().head(), .notes = opening_notes(use.journal()), .query = query};
  report.period = reported_period(query, use.span(), report.notes);
  EfficiencyTally tally(query, use.recorded_part(report.period), use.paths_of(query.role));
  MeasuredCounts counts;
  if (use.history() == nullptr) {  // nothing measures what the allocator's tasks use
    UsageQuery unpriced = query;
    unpriced.rates.reset();
    const UsageReport usage = report_usage(use.journal(), unpriced, progress);
    for (const UsageReport::Row& row : usage.rows) {
      tally.add_to_row_above(row, [&](EfficiencyFigures& figures) { figures.jobs += row.figures.jobs; });
    }
    counts.jobs = usage.total.jobs;
  } else {
    add_notes(report.notes, notes_on_record(use, query, report.period));
    counts = add_measured_runs(*use.history(), query, report.period, tally, progress);
  }
  if (query.rates && counts.measured_jobs > 0) {
    Prices prices(use, *query.rates);
    add_idle_costs(use, query, report.period, prices, tally, progress);
  }
  report.rows = tally.rows();
  for (EfficiencyReport::Row& row : report.rows) {
    row.period = query.every ? row.period : report.period;
    report.total += row.figures;
  }
  report.total.jobs = counts.jobs;  // one job may be in several rows
  report.total.measured_jobs = counts.measured_jobs;
  put_worst_first(report);
  note_what_is_unmeasured(counts, use.history() == nullptr ? Vocabulary() : vocabulary_of(*use.history()), report);
  report.caveats = query.within.narrow(report.notes, report.caveats);
  return report;
}

}  // namespace

std::optional<double> MeasuredTime::efficiency() const {
  return allocated.count > 0 ? std::optional(used.hours() / allocated.hours()) : std::nullopt;
}

Kind EfficiencyFigures::kind_of(Part part) {
  return std::array{Kind::cpus(), Kind::mem(), Kind::gpus(), billing_kind(), nodes_kind()}.at(part);
}

EfficiencyFigures& EfficiencyFigures::operator+=(const EfficiencyFigures& more) {
  jobs += more.jobs;
  measured_jobs += more.measured_jobs;
  for (std::size_t part = 0; part < of.size(); ++part) {
    add_measured_time(of.at(part), more.of.at(part));
  }
  add_measured_time(time_limit, more.time_limit);
  idle_cost += more.idle_cost;
  own_idle_cost += more.own_idle_cost;
  return *this;
}

EfficiencyFigures efficiency_in_all(const RecordedUse& use, const UsageQuery& query, Prices* prices) {
  EfficiencyTally tally(query, use.recorded_part(query.period), use.paths_of(query.role));
  const MeasuredCounts counts = add_measured_runs(*use.history(), query, query.period, tally, {});
  if (prices != nullptr && counts.measured_jobs > 0) {
    add_idle_costs(use, query, query.period, *prices, tally, {});
  }
  EfficiencyFigures all;
  std::ranges::for_each(tally.rows(), [&](const EfficiencyReport::Row& row) { all += row.figures; });
  return all;
}

EfficiencyReport report_efficiency(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  const RecordedUse use(journal);
  EfficiencyReport report = efficiency_rows(use, query, progress);
  if (report.rows.empty() && query.is_filtered()) {
    const Notes unknown = notes_on_unknown_names(known_names(journal, query.within), query);
    report.notes.insert(report.notes.begin(), unknown.begin(), unknown.end());
    report.caveats += unknown.size();
  } else if (!query.user.empty() && use.history() != nullptr) {
    report.kinds = recurring_jobs(use, query, report.period, progress);
  }
  return report;
}

}  // namespace fairledger
