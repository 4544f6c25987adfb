#include "replay/demand/demand.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include <numeric>
#include "ledger/history/provenance.h"
#include "ledger/proof/reexecution.h"
#include "replay/demand/observed_demand.h"

namespace fairledger {

TaskLengths TaskLengths::of(const JobRow& job, Instant record_end) {
  using enum Holding::Ending;
  TaskLengths lengths;
  const auto assume = [&](TaskCount count, Duration at_least) {
    const Duration rest_of_record = at_least > Duration::zero() ? at_least : Period{job.arrival, record_end}.length();
    const Duration length = job.duration.value_or(job.spec->declared.time_limit.value_or(rest_of_record));
    lengths.runs.push_back({count, std::max(length, at_least), /*is_assumed=*/true});
  };
  // A job that was preempted is as long as its last run.
  const Instant since = job.recorded.later_waits.empty() ? Instant::min() : job.recorded.later_waits.back().from;
  TaskCount unlaunched = job.spec->declared.tasks;
  const Span* last = nullptr;
  for (const Span& span : job.recorded.spans) {
    if (span.period.from < since) {
      continue;
    }
    const Holding::Ending ending = span.holding->ending;
    const Duration ran = span.period.length() - span.holding->suspended;
    if (last != nullptr && last->period == span.period && last->holding->ending == ending) {
      lengths.runs.back().count += span.count;
    } else if (ending == own || ending == dropped) {
      lengths.runs.push_back({span.count, ran});
    } else {  // a task that the model cut short is made a microsecond longer, so that a replay cuts it short again
      assume(span.count, ran + Duration(ending == cut_by_model ? 1 : 0));
    }
    unlaunched -= span.count;
    last = &span;
  }
  if (unlaunched > 0) {
    assume(unlaunched, {});
  }
  return lengths;
}

DemandCollector::DemandCollector(bool is_simulated, const Period& period)
    : period_(period),
      fold_({.is_simulated = is_simulated,
             .keeps_each_task = false,
             .joins_from = period.from,
             .task_ended = [this](const Holdings::Task& task, const JobRow& job, Instant end) {
               if (task.started < period_.from && (end >= period_.from || is_at_end_)) {
                 demand_.ongoing.push_back({task, job.spec->queued ? std::optional(job.as_submitted()) : std::nullopt,
                                            std::max(end, period_.from)});
               }
             }}) {}

void DemandCollector::follow(const Record& record) {
  if (!record.is_history()) {
    return;
  }
  demand_.span.extend_to(record.time);
  fold_.follow(record);
  if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
    if (const Event& event = applied->event; is_config_change(event) || std::holds_alternative<FrameworkAdded>(event) ||
                                             std::holds_alternative<FrameworkUpdated>(event) ||
                                             std::holds_alternative<FrameworkRemoved>(event)) {
      demand_.config_changes.push_back({record.time, event});
    }
  }
}

Demand DemandCollector::finish() {
  is_at_end_ = true;
  JobTable& jobs = demand_.jobs = fold_.finish(demand_.span.to);
  for (JobRow& job : jobs) {
    // Tasks that began before the period are ongoing, and no part of its demand.
    auto& spans = job.recorded.spans;
    const auto* const later =
        std::ranges::partition_point(spans, [&](const Span& span) { return span.period.from < period_.from; });
    if (later != spans.begin()) {
      const TaskCount early = std::accumulate(spans.cbegin(), later, TaskCount(),
                                              [](TaskCount sum, const Span& span) { return sum + span.count; });
      jobs.change_spec(job, [&](JobSpec& spec) { spec.declared.tasks -= early; });
      spans.erase(spans.cbegin(), later);
    }
  }
  // A pod that is withheld is no demand under any policy. It is submitted again when that ends.
  std::erase_if(jobs, [&](const JobRow& job) {
    return !job.spec->cause.empty() || job.arrival >= period_.to || job.withdrawn < period_.from ||
           job.spec->declared.tasks <= 0;
  });
  if (period_.from > demand_.span.from) {
    demand_.resumes_at = period_.from;
  }
  settle_jobs(demand_);
  return std::move(demand_);
}

void settle_jobs(Demand& demand) {
  demand.jobs.sort_by_arrival();
  absl::flat_hash_set<JobId> ids;
  for (const OngoingTask& ongoing : demand.ongoing) {
    ids.insert(ongoing.task.group.job);
  }
  absl::flat_hash_map<JobId, int> repeats;
  std::uint64_t guesses = 0;
  for (JobRow& job : demand.jobs) {
    for (const JobId id = job.id; !ids.insert(job.id).second;) {
      job.id = JobId(derived_name(id.text(), fmt::format("#{}", ++repeats[id] + 1)));
    }
    guesses +=
        !job.duration && std::ranges::any_of(TaskLengths::of(job, demand.span.to).runs, &TaskLengths::Run::is_assumed)
            ? 1U
            : 0U;
  }
  if (guesses > 0) {
    demand.notes.push_back(
        private_note("guessed_lengths",
                     "{}s whose length is a guess (their time limit, or else the rest of the record), "
                     "since they never ran or still run: {}.",
                     capitalised(demand.words.job), guesses));
  }
}

Demand demand_of(const Journal& journal, const Period& period, const Zone& zone, const Progress& progress,
                 const std::vector<Kind>& counted, const std::set<Kind>& limited, bool with_use) {
  if (journal.opening().kind == HistoryKind::observed) {
    return observed_demand(ObservedHistory(journal), period, zone, progress, counted, limited, with_use);
  }
  DemandCollector collector(journal.opening().simulated, period);
  LedgerSize size_at_start = 0;
  journal.scan({.with_offers = false, .progress = progress}, [&](LedgerSize position, const Record& record) {
    size_at_start = record.time < period.from ? position + 1 : size_at_start;
    collector.follow(record);
    return true;
  });
  Demand demand = collector.finish();
  demand.from_import = journal.opening().from_import;
  demand.period = period;
  if (demand.resumes_at) {
    AllocatorState state = allocator_at(journal, size_at_start).state();
    demand.open_offers = std::move(state.offers);
    demand.grant_counts = std::move(state.grant_counts);
  }
  const Notes notes = opening_notes(journal);
  demand.notes.insert(demand.notes.begin(), notes.begin(), notes.end());
  return demand;
}

}  // namespace fairledger
