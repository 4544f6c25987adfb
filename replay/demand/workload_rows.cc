#include "replay/demand/workload_rows.h"

#include <algorithm>
#include "ledger/records/pod_owner.h"
#include "replay/demand/demand.h"

namespace fairledger {

JobRow row_of_workload(std::span<const WorkloadRun> runs, JobSubmitted declared, Instant record_end, JobTable& table) {
  const ObservedWorkload& workload = *runs.front().workload;
  const TaskCount tasks = declared.tasks;
  const Resources held = declared.resources * tasks;
  JobSpec spec{std::move(declared), workload.user};
  for (const PodSet& set : std::span(workload.sets).subspan(1)) {
    spec.counted += set.resources * set.count;
  }
  if (const std::optional<Period> last = runs.back().period(); last && runs.back().end != never) {
    spec.lingers = std::chrono::round<std::chrono::seconds>(
        std::clamp<Duration>(runs.back().end - last->to, {}, std::chrono::minutes(1)));
  }
  JobRow row = table.row_for(std::move(spec), runs.front().attempt->queued);
  JobResult& result = row.recorded;
  for (const WorkloadRun& run : runs) {
    const bool is_last = &run == &runs.back();
    const bool was_evicted = run.has_lost_its_work();
    const std::optional<Period> ran = run.period();
    if (!ran && !was_evicted && !is_last) {
      continue;
    }
    // An evicted Workload is queued again while its pods are still ending.
    const Instant queued =
        result.started() ? std::max({run.attempt->queued, result.end(), result.spans.back().period.from + Duration(1)})
                         : run.attempt->queued;
    const Instant start = std::max(queued, ran ? ran->from : (was_evicted ? *run.attempt->evicted : never));
    result.started() ? result.later_waits.push_back({queued, start}) : void(row.arrival = queued);
    if (start == never) {
      row.withdrawn = std::max(run.end, queued);
      break;
    }
    const Instant end = ran ? std::max(ran->to, start) : start;
    result.spans.push_back({tasks,
                            {start, end == never ? std::max(record_end, start) : end},
                            table.holdings({held,
                                            tasks,
                                            workload.user,
                                            end == never ? Holding::Ending::still_running : Holding::Ending::own,
                                            {},
                                            was_evicted,
                                            {},
                                            run.attempt->flavors})});
    result.finished = end != never && !was_evicted;
    row.duration = result.finished ? std::optional(end - start) : std::nullopt;
    if (result.finished && run.attempt->evicted) {  // Kueue counts it, though it came too late
      result.spans.push_back(
          {tasks,
           {end, end},
           table.holdings({.resources = held, .tasks = tasks, .payer = workload.user, .was_preempted = true})});
    }
  }
  return row;
}

void PodGangs::add(const ObservedJob& pod, JobIndex index) {
  const PodOwner owner = PodOwner::parse(pod.details.owner.text());
  if (const Name& name = owner.gang.empty() && owner.is_kueues ? owner.job : owner.gang;
      !name.empty() && !pod.is_resize()) {
    Gang& gang = gangs_[fmt::format("{}/{}", pod.space(), name.text())];
    gang.size = owner.gang_size;
    gang.members.push_back(index);
  }
}

void PodGangs::join(JobTable& jobs) const {
  for (auto [name, gang] : gangs_) {
    std::ranges::stable_sort(gang.members, {}, [&](JobIndex index) { return jobs[index].arrival; });
    int wave = 0;
    for (auto first = gang.members.begin(); first != gang.members.end();) {
      // Those that had come when the first began to run, or left. A controller takes a moment to make them all.
      const JobRow& leader = jobs[*first];
      const Instant until = std::max(leader.recorded.started() ? leader.recorded.start() : leader.withdrawn,
                                     leader.arrival + std::chrono::seconds(2));
      const auto end =
          std::find_if(first, gang.members.end(), [&](JobIndex index) { return jobs[index].arrival > until; });
      const std::span members(first, gang.size > 0 ? first + std::min(gang.size, end - first) : end);
      const Name group = derived_name(name, fmt::format("#{}", ++wave));
      for (const JobIndex index : members.size() > 1 ? members : std::span<JobIndex>()) {
        jobs[index].held_until = std::min(jobs[members.back()].arrival, jobs[index].withdrawn);
        jobs.change_spec(jobs[index], [&](JobSpec& spec) {
          PodTerms terms = spec.declared.pod_terms();
          terms.group = group;
          spec.declared.pod = std::make_shared<const PodTerms>(std::move(terms));
        });
      }
      first = end;
    }
  }
}

}  // namespace fairledger
