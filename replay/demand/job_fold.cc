#include "replay/demand/job_fold.h"

#include <algorithm>

namespace fairledger {

JobFold::JobFold(Options options)
    : options_(std::move(options)),
      holdings_({.task_started = std::bind_front(&JobFold::start, this),
                 .task_ended =
                     [this](const Holdings::Task& task, Instant time, const TaskEnded* ended) {
                       using enum Holding::Ending;
                       const bool is_own = ended != nullptr && (!options_.is_simulated || ended->state.empty());
                       end(task, time, is_own ? own : (options_.is_simulated ? cut_by_model : dropped),
                           ended == nullptr ? Name() : ended->state);
                     },
                 .offer_closed = options_.with_offers ? std::bind_front(&JobFold::add_offer, this)
                                                      : decltype(Holdings::Listener::offer_closed)()}) {}

void JobFold::start_from(const AllocatorState& state) {
  holdings_.start_from({.frameworks = state.frameworks});
  std::ranges::for_each(state.jobs, [&](const AllocatorState::Job& job) { submit(job.declared, job.submitted); });
  holdings_.start_from(state);
  for (const auto& [declared, submitted, waiting, started, partition, ages_from, admitted, is_inadmissible] :
       state.jobs) {
    // Of the tasks that were gone by then, a snapshot has only their number.
    if (Living& job = living(declared.job); job.row != nullptr && job.unlaunched > waiting) {
      job.row->recorded.add({job.unlaunched - waiting, {submitted, submitted}});
    }
    living(declared.job).unlaunched = waiting;
  }
}

void JobFold::follow(const Record& record) {
  if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
    std::ranges::for_each(cycle->timeouts.preempted,
                          [&](const Preemption& each) { living(each.job).is_preempted = true; });
  }
  const auto* const applied = std::get_if<AppliedEvent>(&record.body);
  holdings_.follow(record);
  if (applied != nullptr) {
    follow(record.time, applied->event);
  }
}

void JobFold::follow(Instant time, const Event& event) {
  if (const auto* const job = std::get_if<JobSubmitted>(&event)) {
    submit(*job, time);
  } else if (const auto* const cancelled = std::get_if<JobCancelled>(&event)) {
    withdraw(cancelled->job, time);
  } else if (const auto* const removed = std::get_if<FrameworkRemoved>(&event)) {
    std::vector<JobId> waiting;
    for (const auto& [id, each] : living_) {
      if (each.row != nullptr && each.unlaunched > 0 && each.row->spec->declared.framework == removed->framework) {
        waiting.push_back(id);
      }
    }
    std::ranges::for_each(waiting, [&](const JobId& id) { withdraw(id, time); });
  } else if (const auto* const accept = std::get_if<Accept>(&event); accept != nullptr && accept->is_unoffered) {
    // Another scheduler's pod is first journaled when it is bound, so its wait is unknown, and not zero.
    for (const TaskGroup& group : accept->tasks) {
      if (JobRow* const row = group.job.empty() ? nullptr : living(group.job).row;
          row != nullptr && row->arrival == time && row->spec->has_wait()) {
        table_.change_spec(*row, [](JobSpec& spec) {
          spec.origin = JobSpec::Origin::other_scheduler;
          spec.wait_known = false;
        });
      }
    }
  }
}

JobFold::Living& JobFold::living(const JobId& job) {
  const auto found = living_.find(job);
  if (found == living_.end()) {
    report_damage("job {} was never submitted", quote(job));
  }
  return found->second;
}

JobRow* JobFold::add_row(JobSpec spec, Instant time) {
  return options_.is_wanted && !options_.is_wanted(spec.declared)
             ? nullptr
             : &table_.emplace_back(table_.row_for(std::move(spec), time));
}

void JobFold::submit(const JobSubmitted& job, Instant time) {
  Living& entry = living_[job.job];
  JobRow* row = entry.row;
  // A simulation preempts for itself, so a job that comes back is the same job.
  if (!options_.keeps_each_task && entry.is_preempted && row != nullptr && row->spec->declared.tasks == job.tasks &&
      row->recorded.start() >= options_.joins_from) {
    row->recorded.later_waits.push_back({time, never});
  } else {
    row = add_row({.declared = job,
                   .user = job.user.empty() ? holdings_.own_user(job.framework) : job.user,
                   .cause = job.pod_terms().why_withheld,
                   .origin = entry.is_resized && job.is_pod() ? JobSpec::Origin::resize : JobSpec::Origin::submitted},
                  time);
  }
  if (row != nullptr) {
    row->recorded.finished = true;  // until something says otherwise
  }
  entry = {row, job.tasks};
}

// A real job that had all its tasks running lost nothing by being cancelled.
void JobFold::withdraw(const JobId& job, Instant time) {
  Living& entry = living(job);
  if (entry.row != nullptr && (options_.is_simulated || entry.unlaunched > 0)) {
    entry.row->withdrawn = std::min(entry.row->withdrawn, time);
    entry.row->recorded.finished &= entry.unlaunched == 0;
  }
  entry.unlaunched = 0;
  forget_if_over(job);
}

void JobFold::forget_if_over(const JobId& job) {
  if (const Living& entry = living(job);
      entry.unlaunched + entry.running == 0 && !entry.is_preempted && !entry.is_resized) {
    living_.erase(job);
  }
}

void JobFold::start(const Holdings::Task& task) {
  const TaskGroup& group = task.group;
  if (group.job.empty()) {
    const JobSubmitted declared{JobId(group.task.name()),  task.framework, task.role,
                                group.resources.by_name(), group.user,     group.count};
    jobless_[group.task] =
        add_row({.declared = declared, .user = group.user, .wait_known = false, .queued = false}, task.started);
    return;
  }
  Living& entry = living(group.job);
  entry.unlaunched -= std::min(entry.unlaunched, group.count);
  entry.running += group.count;
  if (entry.row != nullptr && !entry.row->recorded.later_waits.empty()) {
    Period& wait = entry.row->recorded.later_waits.back();
    wait.to = std::min(wait.to, task.started);
  }
}

void JobFold::end(const Holdings::Task& task, Instant time, Holding::Ending ending, const Name& state) {
  const TaskGroup& group = task.group;
  Living jobless{.row = group.job.empty() ? jobless_.extract(group.task).mapped() : nullptr};
  Living& entry = group.job.empty() ? jobless : living(group.job);
  entry.running -= group.count;
  entry.is_resized |= state.text() == resized_state;
  if (JobRow* const row = entry.row) {
    const Holding* const holding =
        table_.holdings({group.resources, 1, group.user, ending, state, entry.is_preempted, {}, task.partition});
    row->recorded.add({group.count,
                       {task.started, time},
                       holding,
                       options_.keeps_each_task ? table_.places({task.agent, {}}) : nullptr});
    row->recorded.finished = ending == Holding::Ending::own && (row->recorded.finished || group.job.empty());
    if (options_.task_ended) {
      options_.task_ended(task, *row, time);
    }
  }
  if (!group.job.empty()) {
    forget_if_over(group.job);
  }
}

void JobFold::add_offer(const Holdings::Offered& offer, Instant end) {
  if (offer.since < end) {
    const JobSpec spec{.declared = {.framework = offer.framework, .role = offer.role},
                       .user = offer.user,
                       .origin = JobSpec::Origin::offer};
    table_.emplace_back(table_.row_for(spec, offer.since))
        .recorded.add({1,
                       {offer.since, end},
                       table_.holdings({offer.resources, 1, offer.user}),
                       table_.places({offer.agent, {}})});
  }
}

JobTable JobFold::finish(Instant end) {
  std::vector<const Holdings::Task*> running;
  std::ranges::transform(holdings_.tasks(), std::back_inserter(running),
                         [](const auto& entry) { return &entry.second; });
  std::ranges::sort(running, {}, [](const Holdings::Task* task) { return std::tie(task->started, task->group.task); });
  std::ranges::for_each(running,
                        [&](const Holdings::Task* task) { this->end(*task, end, Holding::Ending::still_running, {}); });
  for (const auto& [id, offer] : std::map(holdings_.offers().begin(), holdings_.offers().end())) {
    add_offer(offer, end);
  }
  for (const auto& [id, entry] : living_) {
    if (entry.row != nullptr && entry.unlaunched > 0) {
      entry.row->recorded.finished = false;
    }
  }
  return std::move(table_);
}

JobTable decided_jobs(const Journal& journal, const Period& period, JobFold::Options options, const Progress& progress,
                      const std::function<void(const AllocatorState*, const Record*)>& see) {
  options.is_simulated = journal.opening().simulated;
  const bool with_offers = options.with_offers;
  JobFold fold(std::move(options));
  const auto snapshot =
      period.from == Instant::min() ? std::nullopt : journal.snapshot_before(journal.seek(period.from));
  if (snapshot) {
    fold.start_from(snapshot->second);
    see ? see(&snapshot->second, nullptr) : void();
  }
  // It reads what happens at the very end too, to see which jobs start then.
  journal.scan({.from = snapshot ? snapshot->first : 0, .with_offers = with_offers, .progress = progress},
               [&](LedgerSize /*position*/, const Record& record) {
                 if (record.time <= period.to) {
                   fold.follow(record);
                   see ? see(nullptr, &record) : void();
                 }
                 return record.time <= period.to;
               });
  return fold.finish(period.to == never ? journal.last_time() : period.to);
}

}  // namespace fairledger
