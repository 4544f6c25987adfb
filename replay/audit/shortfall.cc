#include "replay/audit/shortfall.h"

#include <algorithm>

#include "replay/audit/feed.h"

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

std::map<Name, ResourceTime> shortfalls(Level by, const Demand& demand, const std::vector<Change>& changes,
                                        const std::vector<TimedEvent>& config_changes) {
  std::vector<Totals> totals;
  ShareTracker tracker(by, {.from = demand.resumes_at.value_or(Instant::min())}, [&](const Period& stretch) {
    tracker.settle();
    totals.resize(tracker.parties().size());
    for (const Party* party : tracker.active()) {
      for (std::size_t r = 0; r < tracker.size(); ++r) {
        totals[party->index].add(r, party->exact_shortfall(r), stretch.length());
      }
    }
  });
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
  std::map<Name, ResourceTime> by_name;
  for (std::size_t index = 0; index < totals.size(); ++index) {
    by_name[tracker.parties()[index].name] = totals[index].named(tracker);
  }
  return by_name;
}

}  // namespace

void add_shortfall(Outcomes& outcomes, const Demand& demand, const std::vector<JobResult>* results,
                   const std::vector<TimedEvent>& config_changes, bool by_user) {
  const std::vector<Change> changes = changes_of(demand, results);
  std::map<Name, ResourceTime> by_name = shortfalls(Level::role, demand, changes, config_changes);
  for (auto& [role, outcome] : outcomes.roles) {
    outcomes.all.shortfall += outcome.shortfall = by_name[role.name()];
  }
  if (by_user) {
    by_name = shortfalls(Level::user, demand, changes, config_changes);
    for (auto& [user, outcome] : outcomes.users) {
      outcome.shortfall = by_name[user.name()];
    }
  }
}

}  // namespace fairledger::audit
