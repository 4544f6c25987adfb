#include "replay/audit/job_record.h"

#include <algorithm>

#include "ledger/records/stated_options.h"
#include "replay/demand/job_fold.h"

namespace fairledger::audit {
namespace {

std::optional<Explanation::JobRecord> find_observed(const Journal& journal, const JobId& id, const Period& period,
                                                    std::uint64_t& matches, const Progress& progress,
                                                    const RoleScope& scope) {
  std::vector<ObservedJob> rows;
  const auto visit = [&](const ObservedJob& job) {
    if ((job.job == id || job.shown_id() == id) && period.contains(job.submit) && scope.has(job.role)) {
      rows.push_back(job);
    }
  };
  ObservedHistory(journal).for_each_job(period, visit, progress);
  if (rows.empty()) {
    return std::nullopt;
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
