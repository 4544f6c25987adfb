#include "replay/audit/shortfall.h"

#include <algorithm>

#include "replay/audit/feeds/feed.h"
#include "replay/audit/feeds/queue_demand.h"
#include "replay/demand/sort_by_time.h"
#include "replay/whatif/setting_notes.h"

namespace fairledger::audit {
namespace {

// Some tasks of a job, or an ongoing task, begin or cease to wait or to run.
struct Change {
  Instant time;
  std::uint32_t index;  // among the jobs, and then the ongoing tasks
  std::int32_t waiting;
  std::int32_t running;
};

std::vector<Change> changes_of(const Demand& demand, const std::vector<JobResult>* results) {
  std::vector<Change> changes;
  std::uint32_t index = 0;
  for (const WantedJob& job : demand.jobs) {
    auto left = static_cast<std::int32_t>(job.declared.tasks);
    changes.push_back({job.arrival, index, left, 0});
    const JobResult& result = results == nullptr ? job.recorded : (*results)[index];
    for (const Period& wait : result.later_waits) {
      if (wait.from <= job.withdrawn) {
        changes.push_back({wait.from, index, static_cast<std::int32_t>(job.declared.tasks), 0});
        left += static_cast<std::int32_t>(job.declared.tasks);
      }
    }
    for (const auto& [count, period] : result.spans) {
      const auto tasks = static_cast<std::int32_t>(count);
      changes.push_back({period.from, index, -tasks, tasks});
      changes.push_back({period.to, index, 0, -tasks});
      left -= tasks;
    }
    if (left > 0 && job.withdrawn != never) {
      changes.push_back({job.withdrawn, index, -left, 0});
    }
    ++index;
  }
  for (const auto& [task, job, end] : demand.ongoing) {
    changes.push_back({task.started, index, 0, static_cast<std::int32_t>(task.group.count)});
    changes.push_back({end, index++, 0, -static_cast<std::int32_t>(task.group.count)});
  }
  std::ranges::stable_sort(changes, {}, &Change::time);
  return changes;
}

void add_recorded_job(const WantedJob& job, const JobResult& result, std::deque<RecordedJob>& jobs) {
  RecordedJob part{.declared = job.declared, .submit = job.arrival, .wait = {job.arrival}};
  part.declared.user = job.user;
  const auto add = [&](Period run, TaskCount tasks) {
    part.wait.to = run.from;
    part.run = run;
    part.asked = job.declared.resources.by_name() * part.declared.tasks;
    part.given = job.declared.resources * tasks;
    jobs.push_back(part);
  };
  auto later_wait = result.later_waits.begin();
  for (const auto& [count, period] : result.spans) {
    add(period, count);
    part.declared.tasks -= std::min(count, part.declared.tasks);
    part.wait.from = period.from;
    part.part = RecordedJob::Part::later_tasks;
    if (part.declared.tasks == 0 && later_wait != result.later_waits.end()) {
      part.declared.tasks = job.declared.tasks;
      part.wait.from = (later_wait++)->from;
      part.part = RecordedJob::Part::job;
    }
  }
  if (part.declared.tasks > 0) {
    add({job.withdrawn, job.withdrawn}, 0);
  }
}

// Under Slurm's scheduler, what is demand depends on partitions, limits and outages, and for pods on their wishes. To
// bound the memory, the queue is played a batch of arrivals at a time.
void play_queue(const Demand& demand, const std::vector<JobResult>* results,
                const std::vector<TimedEvent>& config_changes, ShareTracker& tracker) {
  constexpr std::size_t batch = 100'000;
  QueueRecord record{.config_changes = config_changes};
  for (const auto& [task, job, end] : demand.ongoing) {
    RecordedJob& run = record.jobs.emplace_back(RecordedJob{.declared = job.value_or(JobSubmitted{.role = task.role}),
                                                            .given = task.total(),
                                                            .wait = {task.started, task.started},
                                                            .run = {task.started, end}});
    run.declared.user = task.group.user;
  }
  Period span = Period::nothing();
  std::optional<Instant> from = demand.resumes_at;
  for (std::size_t next = 0; next < demand.jobs.size();) {
    for (const std::size_t last = std::min(next + std::max(batch, record.jobs.size()), demand.jobs.size()); next < last;
         ++next) {
      add_recorded_job(demand.jobs[next], results == nullptr ? demand.jobs[next].recorded : (*results)[next],
                       record.jobs);
    }
    sort_by_time(record.jobs, [](const RecordedJob& job) { return job.wait.from; });
    for (const RecordedJob& job : record.jobs) {
      span.extend_to(Period{job.wait.from, job.run.to == never ? job.wait.from : job.run.to});
    }
    record.period = {from.value_or(span.from), next < demand.jobs.size() ? demand.jobs[next].arrival : span.to};
    if (!record.period.empty()) {
      name_commonest_wishes(record);
      QueueDemand queue(record, tracker);
      queue.play({});
      queue.withdraw();
      from = record.period.to;
      std::erase_if(record.jobs, [&](const RecordedJob& job) { return job.run.to <= record.period.to; });
    }
  }
}

void play_changes(const Demand& demand, const std::vector<Change>& changes,
                  const std::vector<TimedEvent>& config_changes, ShareTracker& tracker) {
  ConfigPlayer player(config_changes);
  for (const auto& [time, index, waiting, running] : changes) {
    player.advance(tracker, time);
    const WantedJob* const job = index < demand.jobs.size() ? &demand.jobs[index] : nullptr;
    const AllocatorState::Task* const task =
        job == nullptr ? &demand.ongoing[index - demand.jobs.size()].task : nullptr;
    Party& party =
        tracker.party(job != nullptr ? Tenant{job->user, job->declared.role} : Tenant{task->group.user, task->role});
    const Resources& of_one = job != nullptr ? job->declared.resources : task->group.resources;
    tracker.change(party, &Party::waiting, of_one, waiting);
    tracker.change(party, &Party::use, of_one, running);
  }
}

struct Shortfalls {
  std::map<Name, ResourceTime> by_name;
  bool are_exact;
};

Shortfalls shortfalls(Level by, const Period& period, ExactWork exact_work,
                      const std::function<void(ShareTracker&)>& play) {
  std::vector<Totals> totals;
  ShareTracker tracker(
      by, period,
      [&](const Period& stretch) {
        tracker.settle();
        totals.resize(tracker.parties().size());
        for (const Party* party : tracker.active()) {
          for (std::size_t r = 0; r < tracker.size(); ++r) {
            totals[party->index].add(r, party->exact_shortfall(r), stretch.length());
          }
        }
      },
      exact_work);
  play(tracker);
  tracker.end_step();
  std::map<Name, ResourceTime> by_name;
  for (std::size_t index = 0; index < totals.size(); ++index) {
    by_name[tracker.parties()[index].name] = totals[index].named(tracker);
  }
  return {std::move(by_name), tracker.in_steps_from() == never};
}

}  // namespace

bool add_shortfall(Outcomes& outcomes, const Demand& demand, const std::vector<JobResult>* results,
                   const std::vector<TimedEvent>& config_changes, bool by_user, ExactWork exact_work) {
  const bool has_site =
      uses_slurms_scheduler(config_changes) || uses_slurms_scheduler(demand.config_changes) ||
      std::ranges::any_of(demand.jobs, [](const WantedJob& job) { return job.declared.pod != nullptr; });
  const std::vector<Change> changes = has_site ? std::vector<Change>() : changes_of(demand, results);
  const Period period{demand.resumes_at.value_or(Instant::min())};
  const auto play = [&](ShareTracker& tracker) {
    return has_site ? play_queue(demand, results, config_changes, tracker)
                    : play_changes(demand, changes, config_changes, tracker);
  };
  Shortfalls of_roles = shortfalls(Level::role, period, exact_work, play);
  for (auto& [role, outcome] : outcomes.roles) {
    outcome.shortfall = of_roles.by_name[role.name()];
    outcomes.all.shortfall += outcome.shortfall;
  }
  if (!by_user) {
    return of_roles.are_exact;
  }
  Shortfalls of_users = shortfalls(Level::user, period, exact_work, play);
  for (auto& [user, outcome] : outcomes.users) {
    outcome.shortfall = of_users.by_name[user.name()];
  }
  return of_roles.are_exact && of_users.are_exact;
}

}  // namespace fairledger::audit
