#include "replay/demand/past_use.h"

#include "allocator/queue/slurm/decayed_usage.h"
#include "allocator/resource_names.h"
#include "ledger/history/holdings.h"
#include "ledger/history/observed_history.h"

namespace fairledger {

PastUse::PastUse(const Journal& journal, Instant before, const Progress& progress) {
  absl::flat_hash_map<Use, std::vector<Period>> runs;
  if (journal.opening().kind == HistoryKind::observed) {
    const auto add = [&](const ObservedJob& job) {
      if (job.start.value_or(never) < before) {
        const TaskCount nodes = std::max<TaskCount>(job.details.other[nodes_kind()] / Amount::units(1), 1);
        Resources held = job.resources;
        for (const auto& [kind, amount] : job.details.other) {
          held.add(kind, is_shared_out(kind) ? amount : Amount());
        }
        const Instant end = job.end ? std::max(*job.end - job.suspended, *job.start) : never;
        runs[{job.role, job.user, job.details.partition, job.details.qos, held, nodes}].push_back({*job.start, end});
      }
    };
    ObservedHistory(journal).for_each_job({.to = before}, add, progress);
  } else {
    absl::flat_hash_map<JobId, std::pair<Name, Name>> placed;
    const auto add = [&](const Holdings::Task& task, Instant end, const TaskEnded* /*ended*/) {
      const auto& [partition, qos] = placed[task.group.job];
      runs[{task.role, task.group.user, partition, qos, task.total().by_name(), 1}].push_back({task.started, end});
    };
    Holdings holdings({.task_ended = add});
    journal.scan({.with_offers = false, .progress = progress}, [&](LedgerSize /*position*/, const Record& record) {
      const auto* const applied = std::get_if<AppliedEvent>(&record.body);
      if (const auto* const job = applied == nullptr ? nullptr : std::get_if<JobSubmitted>(&applied->event)) {
        placed[job->job] = {job->partition, job->qos};
      }
      if (record.time < before) {
        holdings.follow(record);
      }
      return record.time < before;
    });
    std::ranges::for_each(holdings.tasks(), [&](const auto& entry) { add(entry.second, never, nullptr); });
  }
  runs_.assign(std::make_move_iterator(runs.begin()), std::make_move_iterator(runs.end()));
}

std::vector<AllocatorState::Usage> PastUse::usage_at(Instant time, const slurm::Rules& rules) const {
  slurm::DecayedUsage usage;
  for (const auto& [use, periods] : runs_) {
    const auto& [role, user, partition, qos, held, nodes] = use;
    const JobSubmitted job{.role = role, .partition = partition, .qos = qos};
    const Amount rate = slurm::usage_rate(rules, job, user, held, nodes);
    const std::size_t place = usage.place_of(role, user, rules.partition_of(job), time);
    for (const Period& period : periods) {
      usage.add_past(place, rate, period.from, period.to, time, rules.priority);
    }
  }
  return usage.saved();
}

}  // namespace fairledger
