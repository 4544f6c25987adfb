#include <algorithm>
#include "replay/demand/workload_runs.h"
#include "replay/waits/queue_record.h"

namespace fairledger::audit {
namespace {

std::optional<Waits::Eviction> eviction_in(const WorkloadRun& run, const WorkloadRuns::Runs& runs,
                                           const WorkloadRuns& workloads, Instant record_end) {
  const ObservedWorkload::Attempt& attempt = *run.attempt;
  if (!attempt.evicted) {
    return std::nullopt;
  }
  const ObservedWorkload* const by = workloads.with_uid(attempt.by);
  Waits::Eviction eviction{run.workload->job,
                           *attempt.evicted,
                           attempt.reason,
                           by == nullptr ? JobId() : by->job,
                           by == nullptr ? RoleId() : by->role,
                           run.has_lost_its_work() ? run.used(record_end) : ResourceTime()};
  // Those that Kueue has counted and nobody saw go with the first.
  const auto was_evicted = [](const WorkloadRun& each) { return each.attempt->evicted.has_value(); };
  if (&run == &*std::ranges::find_if(runs, was_evicted)) {
    eviction.count += std::max<std::int64_t>(run.workload->evictions - std::ranges::count_if(runs, was_evicted), 0);
  }
  return eviction;
}

// A pod goes by its Workload's name, and waits from its admission.
void add_pods(const WorkloadRun& run, const JobSubmitted& declared,
              const std::function<JobRow(ObservedJob&)>& row_of_pod, QueueRecord& record) {
  const ObservedJob* const last = run.last_pod();
  for (const ObservedJob& each : run.pods) {
    ObservedJob pod = each;
    const Instant end_of_wait = pod.start.value_or(pod.end.value_or(never));
    pod.submit = std::min(&each == last ? run.attempt->admitted.value_or(never)
                                        : std::max(pod.arrival(), run.attempt->admitted.value_or(never)),
                          end_of_wait);
    if (pod.submit >= record.period.to || pod.end.value_or(never) <= record.period.from) {
      continue;
    }
    pod.eligible.reset();
    pod.held = false;
    JobRow row = row_of_pod(pod);
    row.id = declared.job;
    record.jobs.change_spec(row, [&](JobSpec& spec) {
      spec.origin = &each == last ? JobSpec::Origin::submitted : JobSpec::Origin::earlier_pod;
      spec.declared.pod =
          std::make_shared<const PodTerms>(PodTerms{.constraints = spec.declared.pod_terms().constraints,
                                                    .queue = declared.pod->queue,
                                                    .first_queued = run.workload->attempts.front().queued});
    });
    for (Span& span : row.recorded.spans) {
      Holding holding = *span.holding;
      holding.partition = run.attempt->flavors;
      span.holding = record.jobs.holdings(std::move(holding));
    }
    record.jobs.push_back(std::move(row));
  }
}

}  // namespace

void add_workloads(WorkloadRuns& workloads, Instant record_end, const std::function<JobRow(ObservedJob&)>& row_of_pod,
                   QueueRecord& record) {
  for (const WorkloadRuns::Runs& runs : workloads.all()) {
    if (runs.front().attempt->queued >= record.period.to) {
      continue;
    }
    const JobSubmitted declared = workloads.declared(runs);
    Instant left = runs.front().attempt->queued;
    for (const WorkloadRun& run : runs) {
      const ObservedWorkload::Attempt& attempt = *run.attempt;
      add_pods(run, declared, row_of_pod, record);
      JobRow row =
          record.jobs.row_for({.declared = declared, .user = declared.user, .origin = JobSpec::Origin::workload},
                              std::exchange(left, run.end));
      row.arrival = attempt.queued;
      row.withdrawn = attempt.admitted.value_or(run.end);
      if (row.submit >= record.period.to || run.end < record.period.from) {
        continue;
      }
      record.attempts.push_back({row,
                                 runs.front().attempt->queued,
                                 attempt.reserved.value_or(never),
                                 attempt.admitted.value_or(never),
                                 run.end,
                                 attempt.flavors,
                                 eviction_in(run, runs, workloads, record_end),
                                 {attempt.admitted.value_or(run.end), attempt.evicted.value_or(run.end)}});
      if (row.arrival < row.withdrawn && declared.tasks > 0) {
        record.jobs.push_back(std::move(row));
      }
    }
  }
  add_notes(record.caveats, workloads.caveats());
}

// Its record has only starts, so the quota is taken to be held while the job runs.
void add_decided_attempts(QueueRecord& record) {
  for (const JobRow& job : record.jobs) {
    if (!job.spec->is_kueues()) {
      continue;
    }
    QuotaAttempt& attempt = record.attempts.emplace_back(
        QuotaAttempt{job, job.spec->declared.pod->first_queued.value_or(job.arrival), never, never, job.withdrawn});
    if (const JobResult& result = job.recorded; result.started()) {
      attempt.ran = {result.start(), result.end()};
      std::tie(attempt.reserved, attempt.admitted, attempt.end, attempt.flavors) =
          std::tuple(result.start(), result.start(), result.end(), job.partition_in(result.spans.front()));
      if (result.spans.front().was_preempted()) {
        attempt.eviction = {job.shown_id(), result.end(), Name("Preempted"), {}, {}, job.used_in(result)};
      }
    }
  }
}

}  // namespace fairledger::audit
