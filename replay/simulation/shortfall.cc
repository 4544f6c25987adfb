#include "replay/simulation/shortfall.h"

#include <algorithm>

#include "ledger/history/cluster_config.h"
#include "replay/demand/scenario.h"
#include "replay/shares/totals.h"
#include "replay/waits/queue_demand.h"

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
  for (const JobRow& job : demand.jobs) {
    auto left = static_cast<std::int32_t>(job.spec->declared.tasks);
    const JobResult& result = results == nullptr ? job.recorded : (*results)[index];
    if (result.is_absent || result.eligible == never) {
      ++index;
      continue;
    }
    changes.push_back({job.eligible_in(result), index, left, 0});
    for (const Period& wait : result.later_waits) {
      if (wait.from <= job.withdrawn) {
        changes.push_back({wait.from, index, static_cast<std::int32_t>(job.spec->declared.tasks), 0});
        left += static_cast<std::int32_t>(job.spec->declared.tasks);
      }
    }
    for (const auto& [count, period, holding, place] : result.spans) {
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

// Under Slurm's scheduler, what is demand depends on partitions, limits and outages, and for pods on their constraints.
void play_queue(const Demand& demand, const std::vector<JobResult>* results,
                const std::vector<TimedEvent>& config_changes, std::deque<ShareTracker>& trackers) {
  QueueRecord record{
      .period = Period::nothing(), .demand = &demand, .results = results, .config_changes = config_changes};
  for (const auto& [task, job, end] : demand.ongoing) {
    JobSpec spec{job.value_or(JobSubmitted{.role = task.role}), task.group.user};
    spec.declared.resources = task.group.resources;
    spec.declared.tasks = task.group.count;
    spec.declared.partition = spec.is_kueues() ? task.partition : spec.declared.partition;
    record.jobs.emplace_back(record.jobs.row_for(spec, task.started))
        .recorded.add({task.group.count, {task.started, end}});
  }
  for (JobIndex index = 0; index < record.size(); ++index) {
    const JobResult& result = record.result(index);
    record.period.extend_to(Period{record.job(index).arrival, result.started() ? result.end() : Instant::min()});
    record.for_each_wait(index, [&](const Wait& wait) {
      record.period.extend_to(wait.period.to == never ? wait.period.from : wait.period.to);
    });
  }
  record.period.from = demand.resumes_at.value_or(record.period.from);
  if (!record.period.empty()) {
    name_commonest_constraints(record);
    RecordedQueue queue(record, record.period);
    std::deque<QueueDemand> demands;
    std::ranges::for_each(trackers,
                          [&](ShareTracker& tracker) { queue.add_observer(demands.emplace_back(queue, tracker)); });
    queue.play();
  }
}

void play_changes(const Demand& demand, const std::vector<Change>& changes,
                  const std::vector<TimedEvent>& config_changes, ShareTracker& tracker) {
  ClusterConfig config;
  auto next = config_changes.begin();
  for (const auto& [time, index, waiting, running] : changes) {
    for (; next != config_changes.end() && next->time <= time; ++next) {
      tracker.advance(next->time);
      config.follow(next->event);
      if (std::holds_alternative<PolicyChanged>(next->event)) {
        tracker.set_policy(Policy::from(config.policy()));
      } else {
        tracker.set_capacity(config.capacity().total(), config.capacity().total());
      }
    }
    tracker.advance(time);
    const JobRow* const job = index < demand.jobs.size() ? &demand.jobs[index] : nullptr;
    const AllocatorState::Task* const task =
        job == nullptr ? &demand.ongoing[index - demand.jobs.size()].task : nullptr;
    Party& party = tracker.party(job != nullptr ? Tenant{job->spec->user, job->spec->declared.role}
                                                : Tenant{task->group.user, task->role});
    const Resources& of_one = job != nullptr ? job->spec->declared.resources : task->group.resources;
    tracker.change(party, &Party::waiting, of_one, waiting);
    tracker.change(party, &Party::use, of_one, running);
  }
}

}  // namespace

void add_shortfall(Outcomes& outcomes, const Demand& demand, const std::vector<JobResult>* results,
                   const std::vector<TimedEvent>& config_changes, Shortfalls wanted, ExactWork exact_work) {
  const bool by_user = wanted == Shortfalls::of_users;
  std::deque<ShareTracker> trackers;  // by role, and then by user
  std::array<PartyTotals, 2> totals;
  for (std::size_t index = 0; index < (by_user ? 2U : 1U); ++index) {
    trackers.emplace_back(
        index == 0 ? Level::role : Level::user, Period{demand.resumes_at.value_or(Instant::min())},
        [&, index](const Period& stretch) {
          trackers[index].settle();
          totals.at(index).see(trackers[index], stretch);
        },
        for_jobs(exact_work, demand.jobs.size()),
        wanted == Shortfalls::in_all ? Figures::sum_of_shortfalls : Figures::shortfalls);
  }
  if (uses_slurms_scheduler(config_changes) || uses_slurms_scheduler(demand.config_changes) ||
      std::ranges::any_of(demand.jobs, [](const JobRow& job) { return job.spec->declared.pod != nullptr; })) {
    play_queue(demand, results, config_changes, trackers);
  } else {
    const std::vector<Change> changes = changes_of(demand, results);
    std::ranges::for_each(trackers,
                          [&](ShareTracker& tracker) { play_changes(demand, changes, config_changes, tracker); });
  }
  const auto fill_in = [&]<class Key>(std::size_t index, std::map<Key, Outcome>& tenants) {
    ShareTracker& tracker = trackers[index];
    const std::vector<PartyTotals::Row> rows = totals.at(index).finish();
    for (std::size_t party = 0; party < rows.size(); ++party) {
      if (const auto found = tenants.find(Key(tracker.parties()[party].name)); found != tenants.end()) {
        found->second.shortfall = rows[party].shortfall.named(tracker);
      }
    }
  };
  fill_in(0, outcomes.roles);
  std::ranges::for_each(outcomes.roles, [&](const auto& role) { outcomes.all.shortfall += role.second.shortfall; });
  if (by_user) {
    fill_in(1, outcomes.users);
  }
  const auto leave_out = [](auto& row) {
    row.second.shortfall = {};
    row.second.shortfall_method = Outcome::Method::left_out;
  };
  if (wanted < Shortfalls::of_users) {
    std::ranges::for_each(outcomes.users, leave_out);
  }
  if (wanted < Shortfalls::of_roles) {
    std::ranges::for_each(outcomes.roles, leave_out);
  }
  if (std::ranges::any_of(trackers, [](const ShareTracker& tracker) { return tracker.in_steps_from() != never; })) {
    outcomes.all.shortfall_method = Outcome::Method::in_steps;
  }
}

Notes notes_on_shortfalls(const std::vector<const Outcome*>& outcomes) {
  if (std::ranges::count(outcomes, Outcome::Method::in_steps, &Outcome::shortfall_method) == 0) {
    return {};
  }
  return {general_note("approximate",
                       "This history is large, so its shortfalls are worked out in steps of several events, to within "
                       "1%; --exact takes every event. All other figures are exact.")};
}

}  // namespace fairledger::audit
