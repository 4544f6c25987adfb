#include "replay/report/wait_figures.h"

#include <fmt/format.h>

#include "ledger/history/vocabulary.h"
#include "replay/demand/demand.h"
#include "replay/demand/workload_runs.h"

namespace fairledger {
namespace {

class WaitList {
 public:
  // A job with no wait on record still counts as a job.
  void add(std::optional<Duration> wait) {
    ++jobs_;
    if (wait) {
      waits_.push_back(*wait);
    }
  }

  WaitFigures figures() {
    std::ranges::sort(waits_);
    const auto percentile = [&](std::size_t percent) {
      return waits_.empty() ? std::nullopt : std::optional(waits_[(waits_.size() * percent + 99) / 100 - 1]);
    };
    return {jobs_, percentile(50), percentile(95)};
  }

 private:
  std::uint64_t jobs_ = 0;
  std::vector<Duration> waits_;
};

struct StartedJob {
  RoleId role;
  UserId user;
  Name partition;
  Amount cpus;
  Period wait;
  bool is_wait_known = true;
};

void for_each_started_job(const RecordedUse& use, const Period& period,
                          const std::function<void(const StartedJob&)>& visit) {
  if (use.history() != nullptr) {
    WorkloadRuns workloads(*use.history());
    use.history()->for_each_row(period, [&](RowNumber /*row*/, const ObservedJob& job) {
      if (!(job.from_kubernetes && workloads.take(job)) && job.start && !job.is_resize()) {
        visit({job.role,
               job.user,
               job.details.partition,
               job.resources[Kind::cpus()],
               {job.arrival(), *job.start},
               job.wait_known && job.queued});
      }
    });
    for (const WorkloadRuns::Runs& runs : workloads.all()) {
      for (const WorkloadRun& run : runs) {
        const ObservedWorkload& workload = *run.workload;
        if (const std::optional<Period> ran = run.period()) {
          visit({workload.role,
                 workload.user,
                 {},
                 workload.sets.front().resources[Kind::cpus()] * workload.sets.front().count,
                 {run.attempt->queued, ran->from},
                 !run.attempt->is_inferred});
        }
      }
    }
    return;
  }
  for (const JobRow& job : demand_of(use.journal(), {.to = period.to}, {}).jobs) {
    if (job.recorded.started() && job.spec->origin != JobSpec::Origin::resize) {
      const Amount cpus = job.spec->declared.resources.by_name()[Kind::cpus()] * job.spec->declared.tasks;
      visit({job.spec->declared.role,
             job.spec->user,
             job.spec->declared.partition,
             cpus,
             {job.arrival, job.recorded.start()},
             job.spec->wait_known && job.spec->queued});
    }
  }
}

}  // namespace

std::string job_size_text(std::size_t size) {
  if (size == job_size_bounds.size()) {
    return fmt::format("{}+", job_size_bounds.back() + 1);
  }
  return size == 0 ? "1" : fmt::format("{}-{}", job_size_bounds.at(size - 1) + 1, job_size_bounds.at(size));
}

Notes add_wait_percentiles(const RecordedUse& use, const RoleScope& scope, PeriodFigures& figures) {
  WaitList all;
  std::map<Name, WaitList> by_partition;
  std::map<std::pair<Name, std::size_t>, WaitList> by_size;
  const Vocabulary words = use.history() == nullptr ? Vocabulary() : vocabulary_of(*use.history());
  Note unknown = counted_note(
      "unknown_waits", capitalised(words.job) + "s with no recorded wait, which are left out of the waits: {count}.");
  for_each_started_job(use, figures.period, [&](const StartedJob& job) {
    if (!figures.period.contains(job.wait.to) || !scope.has(job.role)) {
      return;
    }
    const Name partition = job.partition.empty() ? Name("unknown") : job.partition;
    const auto size =
        std::ranges::count_if(job_size_bounds, [&](std::int64_t most) { return job.cpus > Amount::units(most); });
    for (WaitList* list : {&all, &by_partition[partition], &by_size[{partition, size}]}) {
      list->add(job.is_wait_known ? std::optional(job.wait.length()) : std::nullopt);
    }
    if (!job.is_wait_known) {
      unknown.count(job.role, job.user);
    }
  });
  figures.waits = all.figures();
  for (auto& [partition, list] : by_partition) {
    figures.partitions[partition].waits = list.figures();
  }
  for (auto& [key, list] : by_size) {
    figures.partitions[key.first].by_size.at(key.second) = list.figures();
  }
  return unknown.parts.empty() ? Notes() : Notes{unknown};
}

}  // namespace fairledger
