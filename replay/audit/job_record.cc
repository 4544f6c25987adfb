#include "replay/audit/job_record.h"

#include <algorithm>

#include "ledger/records/pod_owner.h"
#include "ledger/records/stated_options.h"
#include "replay/demand/job_fold.h"
#include "replay/demand/workload_runs.h"

namespace fairledger::audit {
namespace {

Explanation::JobRecord record_of(const WorkloadRuns::Runs& runs, const JobId& asked, WorkloadRuns& workloads,
                                 Instant record_end) {
  const ObservedWorkload& workload = *runs.front().workload;
  const Instant queued = runs.front().attempt->queued;
  Explanation::JobRecord found{.declared = workloads.declared(runs),
                               .user = workload.user,
                               .arrival = queued,
                               .end = workload.end,
                               .submit = workload.end.value_or(record_end),
                               .first_submit = queued,
                               .state = workload.state,
                               .queue = workload.queue};
  std::set<JobId> all;
  Instant left = queued;
  for (const WorkloadRun& run : runs) {
    const std::optional<Period> ran = run.period();
    found.start = found.start || !ran ? found.start : ran->from;
    found.wait += std::min(ran ? ran->from : run.end, record_end) - std::exchange(left, run.end);
    for (const ObservedJob& pod : run.pods) {
      found.uid = pod.job == asked || pod.shown_id() == asked ? pod.job : found.uid;
      pod.start ? void(all.insert(pod.job)) : void();
    }
  }
  found.pods =
      found.uid.empty() || asked == workload.job ? std::vector(all.begin(), all.end()) : std::vector{found.uid};
  return found;
}

// By its owner's name, its own, or that of one of its pods.
bool is_named(const WorkloadRuns::Runs& runs, const JobId& id) {
  const ObservedWorkload& workload = *runs.front().workload;
  const auto has_pod = [&](const WorkloadRun& run) {
    return std::ranges::any_of(run.pods, [&](const ObservedJob& pod) { return pod.job == id || pod.shown_id() == id; });
  };
  return workload.job == id || workload.uid == id ||
         (id.text().ends_with(workload.object.text()) &&
          id.text() == fmt::format("{}/{}", workload.space(), workload.object.text())) ||
         std::ranges::any_of(runs, has_pod);
}

bool is_pod_of(const ObservedJob& pod, const JobId& job) {
  return pod.from_kubernetes && !pod.details.owner.empty() && job.text().starts_with(pod.space()) &&
         job.text() == fmt::format("{}/{}", pod.space(), PodOwner::parse(pod.details.owner.text()).job.text());
}

// A Job of the same name may come again, once the pods of the one before have long ended.
Explanation::JobRecord record_of(std::vector<ObservedJob> pods, const JobId& id, std::uint64_t& matches,
                                 Instant record_end) {
  constexpr Duration longest_backoff = std::chrono::minutes(10);
  std::ranges::stable_sort(pods, {}, &ObservedJob::submit);
  auto first = pods.begin();
  Instant end = first->submit;
  matches = 1;
  for (auto pod = first; pod != pods.end(); ++pod) {
    if (pod->submit - longest_backoff > end) {
      first = pod;
      ++matches;
    }
    end = std::max(end, pod->end.value_or(never));
  }
  pods.erase(pods.begin(), first);
  const ObservedJob& longest = *std::ranges::max_element(
      pods, {}, [&](const ObservedJob& pod) { return pod.start.value_or(pod.end.value_or(record_end)) - pod.submit; });
  Explanation::JobRecord found{declared_job(longest),
                               longest.user,
                               std::min(longest.arrival(), longest.start.value_or(never)),
                               longest.start,
                               end == never ? std::nullopt : std::optional(end),
                               declared_job(longest),
                               longest.submit,
                               longest.submit,
                               longest.held,
                               pods.back().details.state};
  found.longest_waiting = longest.shown_id();
  std::erase_if(pods, std::mem_fn(&ObservedJob::is_resize));
  std::tie(found.declared.job, found.declared.tasks) = std::pair(id, std::ssize(pods));
  std::ranges::for_each(pods, [&](const ObservedJob& pod) { pod.start ? found.pods.push_back(pod.job) : void(); });
  return found;
}

std::optional<Explanation::JobRecord> find_observed(const Journal& journal, const JobId& id, const Period& period,
                                                    std::uint64_t& matches, const Progress& progress,
                                                    const RoleScope& scope) {
  const ObservedHistory history(journal);
  WorkloadRuns workloads(history);
  std::vector<ObservedJob> rows;
  std::vector<ObservedJob> pods;
  const auto visit = [&](const ObservedJob& job) {
    const bool may_be_of_it = job.from_kubernetes && (job.job == id || id.text().starts_with(job.space()) ||
                                                      id.text().find('/') == std::string_view::npos);
    if ((may_be_of_it && workloads.take(job)) || !period.contains(job.submit) || !scope.has(job.role)) {
      return;
    }
    if (job.job == id || job.shown_id() == id) {
      rows.push_back(job);
    } else if (is_pod_of(job, id)) {
      pods.push_back(job);
    }
  };
  history.for_each_job(workloads.rows_for(period), visit, progress);
  std::optional<Explanation::JobRecord> of_pods;
  for (const WorkloadRuns::Runs& runs : workloads.all()) {
    if (const ObservedWorkload& workload = *runs.front().workload;
        period.contains(workload.created) && scope.has(workload.role) && is_named(runs, id)) {
      of_pods = record_of(runs, id, workloads, history.span().to);
      ++matches;
    }
  }
  if (of_pods || rows.empty()) {
    return of_pods || pods.empty() ? of_pods : record_of(std::move(pods), id, matches, history.span().to);
  }
  std::ranges::stable_sort(rows, {}, &ObservedJob::submit);
  auto first = rows.begin();
  matches = 1;
  for (auto row = std::next(first); row != rows.end(); ++row) {
    if (!is_next_run(*std::prev(row), *row)) {
      first = row;
      ++matches;
    }
  }
  // A pod's further rows are its resizes, which did not wait.
  const ObservedJob& job = first->from_kubernetes ? *first : rows.back();
  Explanation::JobRecord found{{id, job.framework_or_user(), job.role, job.resources},
                               job.user,
                               std::min({job.arrival(), job.start.value_or(never), job.end.value_or(never)}),
                               job.start,
                               rows.back().end,
                               declared_job(job),
                               job.submit,
                               first->submit,
                               job.held,
                               rows.back().details.state,
                               job.from_kubernetes ? job.job : JobId()};
  found.as_tasks->job = job.shown_id();
  found.as_tasks->options.nice = StatedOptions::parse(job.details.options.text()).nice.value_or(0);
  if (job.alias.text().starts_with(fmt::format("{}_", id.text()))) {  // an array's last task has the array's number
    found.declared.job = job.alias;
  }
  return found;
}

std::optional<Explanation::JobRecord> find_decided(const Journal& journal, const JobId& asked, const Period& period,
                                                   std::uint64_t& matches, const Progress& progress,
                                                   const RoleScope& scope) {
  const auto is_it = [&](const JobSubmitted& job) {
    return (job.job == asked || job.pod_terms().name == asked.name()) && scope.has(job.role);
  };
  std::optional<Explanation::JobRecord> found;
  bool was_preempted = false;
  for (const JobRow& job : decided_jobs(journal, {period.from}, {.is_wanted = is_it}, progress)) {
    if (!job.spec->queued || !period.contains(job.submit)) {
      continue;
    }
    const bool is_pod = job.spec->declared.is_pod();
    const bool goes_on = found && (was_preempted || (is_pod && found->uid == job.id));
    matches += goes_on ? 0 : 1;
    found = {.declared = job.as_submitted(),
             .user = job.spec->user,
             .arrival = job.arrival,
             .as_tasks = job.as_submitted(),
             .submit = job.submit,
             .first_submit = goes_on ? found->first_submit : job.submit,
             .uid = is_pod ? job.id : JobId()};
    found->as_tasks->job = job.shown_id();
    TaskCount unfinished = job.spec->declared.tasks;
    was_preempted = false;
    for (const Span& span : job.recorded.spans) {
      found->start = job.recorded.start();
      unfinished -= span.holding->ending == Holding::Ending::still_running ? 0 : span.count;
      was_preempted |= span.holding->was_preempted;
      found->state = span.period.to == job.recorded.end() ? span.holding->state : found->state;
    }
    if (job.withdrawn != never || unfinished == 0) {
      found->end = job.withdrawn == never ? job.recorded.end() : job.withdrawn;
    }
  }
  return found;
}

}  // namespace

bool is_next_run(const ObservedJob& earlier, const ObservedJob& later) {
  constexpr std::array<std::string_view, 4> interrupted{"REQUEUED", "PREEMPTED", "NODE_FAIL", "RESIZING"};
  if (earlier.from_kubernetes) {
    return earlier.job == later.job;
  }
  return earlier.user == later.user && earlier.end &&
         (std::ranges::count(interrupted, earlier.details.state.text()) != 0 ||
          std::chrono::abs(later.submit - *earlier.end) <= std::chrono::minutes(1));
}

std::optional<Explanation::JobRecord> find_job(const Journal& journal, const JobId& id, const Period& period,
                                               std::uint64_t& matches, const Progress& progress,
                                               const RoleScope& scope) {
  const bool is_observed = journal.opening().kind == HistoryKind::observed;
  return (is_observed ? find_observed : find_decided)(journal, id, period, matches, progress, scope);
}

}  // namespace fairledger::audit
