#include "ledger/usage/usage.h"

#include <span>

#include "allocator/text.h"
#include "ledger/history/holdings.h"
#include "ledger/history/known_names.h"
#include "ledger/history/provenance.h"
#include "ledger/usage/gpu_parts.h"
#include "ledger/usage/observed_usage.h"
#include "ledger/usage/series.h"
#include "ledger/usage/tally.h"

namespace fairledger {
namespace {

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
  using Slot = UsageTally::Slot;
  using Rows = absl::InlinedVector<std::pair<Slot, std::uint32_t>, 1>;  // sorted

  void add(const Holdings::Task& task, Instant end) {
    Rows alone;
    const Resources held = task.total().by_name();
    const Name& job = task.group.job.empty() ? task.group.task.name() : task.group.job.name();
    for_each_part(tenant_of(task), job, held, [&](Slot slot, const GpuPart& gpu_part) {
      Rows& counted = task.group.job.empty() ? alone : counted_[task.group.job];
      tally_.split(slot, {task.started, end}, [&](UsageFigures& figures, const Period& part, std::uint32_t index) {
        add_to(figures.used, held, part, gpu_part);
        const std::pair row(slot, index);
        if (const auto* const place = std::ranges::lower_bound(counted, row); place == counted.end() || *place != row) {
          report_.total.jobs += counted.empty() ? 1U : 0U;
          counted.insert(place, row);
          ++figures.jobs;
        }
      });
    });
  }

  void add(const Holdings::Offered& offer, Instant end) {
    if (end <= offer.since) {
      return;
    }
    const Resources held = offer.resources.by_name();
    for_each_part(tenant_of(offer), Name("none"), held, [&](Slot slot, const GpuPart& gpu_part) {
      tally_.split(slot, {offer.since, end}, [&](UsageFigures& figures, const Period& part, std::uint32_t /*index*/) {
        add_to(figures.offered_unused, held, part, gpu_part);
      });
    });
  }

  template <class Visit>
  void for_each_part(const Tenant& tenant, const Name& job, const Resources& held, Visit visit) {
    const auto visit_part = [&](const GpuPart& part) {
      if (const std::optional<Slot> slot = tally_.slot_of(tenant, {.gpu_type = part.type, .job = job})) {
        visit(*slot, part);
      }
    };
    if (by_gpu_type_) {
      std::ranges::for_each(gpu_parts(held), visit_part);
    } else {
      visit_part({});
    }
  }

  static void add_to(ResourceTime& totals, const Resources& held, const Period& period, const GpuPart& part) {
    for (const auto& [name, amount] : held) {
      totals.add(name, part.of(name, AmountTime::of(amount, period.length())));
    }
  }

  UsageTally& tally_;
  UsageReport& report_;
  bool by_gpu_type_ = report_.query.goes_by(UsageKey::gpu_type);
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

// The cost is of all that has a rate. So without a choice, that is shown too.
ResourceChoice shown_resources(const UsageReport& report, const Opening& opening) {
  ResourceChoice choice = resource_choice(opening, report.query.resources);
  if (const std::optional<Rates>& rates = report.query.rates; rates && choice.chosen.empty()) {
    std::set<Kind> shown;
    for (const UsageReport::Row& row : report.rows) {
      for (const ResourceTime* totals : {&row.figures.used, &row.figures.offered_unused}) {
        for (const auto& [name, total] : *totals) {
          if (choice.shows(name) || rates->prices.contains(name)) {
            shown.insert(name);
          }
        }
      }
    }
    choice.chosen.assign(shown.begin(), shown.end());
  }
  return choice;
}

void note_rates(UsageReport& report, const Rates& rates, const ResourceTime& all_used) {
  const bool prices_gpu_types =
      std::ranges::any_of(rates.prices, [](const auto& price) { return is_gpu_type(price.first); });
  for (const auto& [name, total] : all_used) {
    const bool is_shown = report.total.used[name] != AmountTime();
    const bool is_priced_otherwise =
        (name == Kind::gpus() && prices_gpu_types) || (is_gpu_type(name) && rates.prices.contains(Kind::gpus()));
    if (is_shown && !rates.prices.contains(name) && !is_priced_otherwise) {
      report.notes.push_back(fmt::format("There is no rate for {}, so it costs nothing.", name.text()));
    } else if (!is_shown && rates.prices.contains(name)) {
      report.notes.push_back(fmt::format("The cost includes {}, which is not shown.", name.text()));
    }
  }
  if (prices_gpu_types) {
    report.notes.emplace_back(
        rates.prices.contains(Kind::gpus())
            ? "A GPU costs the rate of gpus, and the rate of its type on top."
            : "A GPU costs the rate of its type. One of another or an unknown type costs nothing.");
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
    row.figures.cost = rates ? rates->cost_of(row.figures.used) : Money();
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
      report.notes.push_back(fmt::format("None of these jobs held {}.", name.text()));
    }
  }
  if (report.rows.empty()) {
    const bool filtered = !report.query.role.empty() || !report.query.user.empty();
    report.notes.emplace_back(filtered ? "Nothing was used in this period under that role or user."
                                       : "Nothing was used in this period.");
  }
}

void warn_of_unknown_names(const KnownNames& known, UsageReport& report) {
  const auto check = [&](std::string_view what, const Name& name, const std::set<Name>& all) {
    if (!name.empty() && !all.contains(name)) {
      const std::string warning =
          fmt::format("The ledger has never seen a {} {}. {}", what, quote(name.text()), nearest_names(name, all));
      report.notes.emplace(report.notes.begin(), trim(warning));
      ++report.caveats;
    }
  };
  check("QOS", report.query.qos, known.qos);
  check("partition", report.query.partition, known.partitions);
  check("user", report.query.user.name(), known.users);
  check("role", report.query.role.name(), known.roles);
}

UsageReport rows_of(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  UsageReport report{.ledger = journal.head(), .notes = opening_notes(journal), .query = query};
  if (journal.opening().kind == HistoryKind::observed) {
    const ObservedHistory history(journal);
    UsageTally tally(query, settle_period(report, history.span()), history.paths_of(query.role));
    std::ranges::move(history.notes(report.period, query.zone), std::back_inserter(report.notes));
    add_observed_usage(history, tally, report, progress);
    add_up(report, tally, journal.opening());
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
  add_up(report, tally, journal.opening());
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

std::string_view UsageReport::Row::name(UsageKey key) const {
  const std::array<const Name*, usage_key_names.size()> names{
      &tenant.role.name(), &tenant.user.name(), &tenant.framework.name(), &group.partition, &group.qos, &group.gpu_type,
      &group.state,        &group.job};
  return names.at(static_cast<std::size_t>(key))->text();
}

UsageFigures& operator+=(UsageFigures& sum, const UsageFigures& more) {
  sum.jobs += more.jobs;
  sum.used += more.used;
  sum.offered_unused += more.offered_unused;
  sum.cost.billionths += more.cost.billionths;
  return sum;
}

UsageReport report_usage(const Journal& journal, const UsageQuery& query, const Progress& progress) {
  UsageReport report = rows_of(journal, query, progress);
  const bool is_filtered = !query.role.empty() || !query.user.empty() || !query.partition.empty() || !query.qos.empty();
  if (report.rows.empty() && is_filtered) {
    const KnownNames known = known_names(journal);
    UsageQuery by_path = query;
    by_path.role = known.role_named(query.role);
    if (by_path.role != query.role) {
      report = rows_of(journal, by_path, progress);
    }
    warn_of_unknown_names(known, report);
  }
  if (query.with_series && !report.rows.empty()) {
    add_series(journal, report, progress);
  }
  return report;
}

}  // namespace fairledger
