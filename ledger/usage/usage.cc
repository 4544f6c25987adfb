#include "ledger/usage/usage.h"

#include <absl/container/flat_hash_set.h>

#include "ledger/history/holdings.h"
#include "ledger/history/observed_history.h"
#include "ledger/history/provenance.h"
#include "ledger/usage/series.h"
#include "ledger/usage/tally.h"

namespace fairledger {
namespace {

using Slot = UsageTally::Slot;

// Adds up the blocks of an observed ledger, straight from their columns.
class ObservedUsage {
 public:
  ObservedUsage(const ObservedHistory& history, UsageTally& tally, UsageReport& report)
      : history_(history), tally_(tally), report_(report), account_changes_(history.account_changes()) {}

  void add(const JobBlock& block, RowNumber first_row) {
    slots_.clear();
    for (std::size_t row = 0; row < block.size(); ++row) {
      const auto holds_something = [row](const JobBlock::Column& amounts) { return amounts[row] != 0; };
      if (history_.standing()[first_row + row] && block.has(JobBlock::has_start, row) &&
          std::ranges::any_of(block.amounts, holds_something)) {
        if (const std::optional<Slot> slot = slot_of(block, row)) {
          add(block, row, *slot);
        }
      }
    }
  }

  void add_notes() const {
    if (still_running_ > 0) {
      report_.notes.push_back(
          fmt::format("Jobs that were still running when last seen count up to the end of the record, {}: {}.",
                      report_.query.zone.rfc3339(history_.span().to), still_running_));
    }
    if (suspensions_split_ > 0) {
      report_.notes.push_back(
          fmt::format("The record does not say when a job was suspended. Jobs whose suspended time is spread evenly "
                      "over more than one period: {}.",
                      suspensions_split_));
    }
  }

 private:
  std::optional<Slot> slot_of(const JobBlock& block, std::size_t row) {
    const auto index = [&](JobBlock::Field field) { return static_cast<std::uint64_t>(block.columns[field][row]); };
    const auto tree = static_cast<std::uint64_t>(std::ranges::upper_bound(account_changes_, block.submit_of(row)) -
                                                 account_changes_.begin());
    // A block has fewer than 2^16 names.
    const auto [place, is_new] = slots_.try_emplace(index(JobBlock::user) | index(JobBlock::role) << 16U |
                                                    index(JobBlock::framework) << 32U | tree << 48U);
    if (is_new) {
      const Name& user = block.name(JobBlock::user, row);
      const Name& framework = block.name(JobBlock::framework, row);
      place->second =
          tally_.slot_of({UserId(user), history_.nested(RoleId(block.name(JobBlock::role, row)), block.submit_of(row)),
                          FrameworkId(framework.empty() ? user : framework)});
    }
    return place->second;
  }

  void add(const JobBlock& block, std::size_t row, Slot slot) {
    const Period run = block.run_of(row).clipped_to({.to = history_.span().to});
    const Duration suspended = std::min(Duration(block.columns[JobBlock::suspended][row]), run.length());
    // As a difference of running totals, so that the parts add up exactly.
    const auto suspended_until = [&](Instant time) {
      return Duration(
          static_cast<Duration::rep>(Int128{suspended.count()} * (time - run.from).count() / run.length().count()));
    };
    Duration shortest_part = Duration::max();
    tally_.split(slot, run, [&](UsageFigures& figures, const Period& part, std::uint32_t /*index*/) {
      const Duration lent =
          suspended == Duration::zero() ? suspended : suspended_until(part.to) - suspended_until(part.from);
      for (std::size_t kind = 0; kind < block.kinds.size(); ++kind) {
        // Slurm lends out the cpus of a suspended job, and nothing else.
        const bool is_lent = lent != Duration::zero() && block.kinds[kind] == Kind::cpus();
        figures.used.add(block.kinds[kind], AmountTime::of(Amount::thousandths(block.amounts[kind][row]),
                                                           part.length() - (is_lent ? lent : Duration())));
      }
      ++figures.jobs;
      shortest_part = std::min(shortest_part, part.length());
    });
    if (shortest_part != Duration::max()) {
      ++report_.total.jobs;
      still_running_ += block.has(JobBlock::has_end, row) ? 0U : 1U;
      suspensions_split_ += suspended != Duration::zero() && shortest_part != run.length() ? 1U : 0U;
    }
  }

  const ObservedHistory& history_;
  UsageTally& tally_;
  UsageReport& report_;
  std::vector<Instant> account_changes_;
  absl::flat_hash_map<std::uint64_t, std::optional<Slot>> slots_;
  std::uint64_t still_running_ = 0;
  std::uint64_t suspensions_split_ = 0;
};

// Adds up the tasks and offers of a decided ledger. Tasks that name no job count as a job for each group.
class DecidedUsage {
 public:
  DecidedUsage(UsageTally& tally, UsageReport& report)
      : tally_(tally),
        report_(report),
        holdings_(
            {.task_ended = [this](const Holdings::Task& task, Instant time, const TaskEnded*) { add(task, time); },
             .offer_closed = [this](const Holdings::Offered& offer, Instant time) { add(offer, time); }}) {}

  void follow(const Record& record) {
    holdings_.follow(record);
    const auto* const applied = std::get_if<AppliedEvent>(&record.body);
    if (const auto* const job = applied == nullptr ? nullptr : std::get_if<JobSubmitted>(&applied->event)) {
      counted_.erase(job->job);  // its id may have been an earlier job's
    }
  }

  void finish(Instant end) {
    for (const auto& [id, task] : holdings_.tasks()) {
      add(task, end);
    }
    for (const auto& [id, offer] : holdings_.offers()) {
      add(offer, end);
    }
  }

 private:
  using Rows = absl::InlinedVector<std::pair<Slot, std::uint32_t>, 1>;

  void add(const Holdings::Task& task, Instant end) {
    if (const std::optional<Slot> slot = tally_.slot_of(tenant_of(task))) {
      Rows alone;
      Rows& counted = task.group.job.empty() ? alone : counted_[task.group.job];
      tally_.split(*slot, {task.started, end}, [&](UsageFigures& figures, const Period& part, std::uint32_t index) {
        figures.used.add(task.total(), part.length());
        if (std::ranges::find(counted, std::pair(*slot, index)) == counted.end()) {
          report_.total.jobs += counted.empty() ? 1U : 0U;
          counted.emplace_back(*slot, index);
          ++figures.jobs;
        }
      });
    }
  }

  void add(const Holdings::Offered& offer, Instant end) {
    if (const auto slot = end > offer.since ? tally_.slot_of(tenant_of(offer)) : std::nullopt) {
      tally_.split(*slot, {offer.since, end}, [&](UsageFigures& figures, const Period& part, std::uint32_t /*index*/) {
        figures.offered_unused.add(offer.resources, part.length());
      });
    }
  }

  UsageTally& tally_;
  UsageReport& report_;
  Holdings holdings_;
  absl::flat_hash_map<JobId, Rows> counted_;
};

// Sets the period of the report, and returns the part of it that the record has.
Period settle_period(UsageReport& report, const Period& span) {
  const UsageQuery& query = report.query;
  if (span.is_nothing()) {
    report.notes.emplace_back("The ledger holds no history.");
    return report.period = {Instant(), Instant()};
  }
  report.period = {query.period.from == Period().from ? std::min(span.from, query.period.to) : query.period.from,
                   query.period.to == never ? std::max(span.to, query.period.from) : query.period.to};
  if (report.period.from < span.from || report.period.to > span.to) {
    report.notes.push_back(fmt::format("The record covers only {} to {}; the rest of the period is a gap.",
                                       query.zone.rfc3339(span.from), query.zone.rfc3339(span.to)));
  }
  return report.period.clipped_to(span);
}

void add_up(UsageReport& report, const UsageTally& tally) {
  report.rows = tally.rows();
  const std::uint64_t jobs = report.total.jobs;  // one job may be in several rows
  const std::optional<Rates>& rates = report.query.rates;
  for (UsageReport::Row& row : report.rows) {
    row.period = report.query.every ? row.period : report.period;
    row.figures.cost = rates ? rates->cost_of(row.figures.used) : Money();
    report.total += row.figures;
  }
  report.total.jobs = jobs;
  for (const auto& [name, total] : report.total.used) {
    if (rates && !rates->prices.contains(name)) {
      report.notes.push_back(fmt::format("There is no rate for {}, so it costs nothing.", name.text()));
    }
  }
  if (report.rows.empty()) {
    const bool filtered = !report.query.role.empty() || !report.query.user.empty();
    report.notes.emplace_back(filtered ? "Nothing was used in this period under that role or user."
                                       : "Nothing was used in this period.");
  }
}

UsageReport rows_of(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  UsageReport report{.ledger = journal.head(), .notes = opening_notes(journal), .query = query};
  if (journal.opening().kind == HistoryKind::observed) {
    const ObservedHistory history(journal);
    UsageTally tally(query, settle_period(report, history.span()));
    std::ranges::move(history.notes(report.period, query.zone), std::back_inserter(report.notes));
    ObservedUsage usage(history, tally, report);
    history.for_each_block(
        report.period, [&](const JobBlock& block, RowNumber first_row) { usage.add(block, first_row); }, progress);
    usage.add_notes();
    add_up(report, tally);
    return report;
  }
  UsageTally tally(query, settle_period(report, decided_span(journal)));
  DecidedUsage usage(tally, report);
  journal.scan({.progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
    usage.follow(record);
    return record.time < report.period.to;
  });
  usage.finish(journal.last_time());
  report.has_offers = true;
  add_up(report, tally);
  return report;
}

}  // namespace

UsageFigures& operator+=(UsageFigures& sum, const UsageFigures& more) {
  sum.jobs += more.jobs;
  sum.used += more.used;
  sum.offered_unused += more.offered_unused;
  sum.cost.billionths += more.cost.billionths;
  return sum;
}

UsageReport report_usage(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  UsageReport report = rows_of(journal, query, progress);
  if (query.with_series && !report.rows.empty()) {
    add_series(journal, report, progress);
  }
  return report;
}

}  // namespace fairledger
