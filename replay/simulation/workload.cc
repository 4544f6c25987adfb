#include "replay/simulation/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "allocator/books/cluster.h"
#include "ledger/text/amount_text.h"
#include "ledger/text/time_text.h"
#include "replay/demand/demand.h"

namespace fairledger::model {

Workload::Workload(Engine& engine, const Demand& demand, std::uint64_t nudge, std::function<void(LiveJob&)> changed)
    : engine_(engine), demand_(demand), nudge_(nudge), changed_(std::move(changed)), results_(demand.jobs.size()) {
  for (JobIndex index = 0; !demand.chains.empty() && index < results_.size(); ++index) {
    results_[index].eligible = demand.jobs[index].is_chained ? never : Instant::min();
  }
}

LiveJob& Workload::arrive(std::size_t index, bool gang) {
  evictions_beyond_arrivals_ -= evictions_beyond_arrivals_ > 0 ? 1U : 0U;
  const JobRow& row = demand_.jobs[index];
  const std::size_t age = arrivals_++;
  LiveJob whole{index, age, &row, TaskLengths::of(row, demand_.span.to), row.spec->declared.resources.by_name(), gang};
  LiveJob& job = by_age_.emplace_hint(by_age_.end(), age, std::move(whole))->second;
  job.waiting = row.spec->declared.tasks;
  if (row.is_chained) {  // time that it is held back for counts as waiting
    results_[index].eligible =
        engine_.now == row.held_until ? std::min(row.eligible_in(row.recorded), engine_.now) : engine_.now;
  }
  by_id_[job.id()] = &job;
  return job;
}

LiveJob* Workload::find(const JobId& id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

TaskId Workload::task_id(const LiveJob& job, std::size_t group) {
  return TaskId(derived_name(job.id().text(), std::string("/") + fmt::format_int(group + 1).c_str()));
}

// On a real Slurm or Kueue, starting and ending a job take a moment more or less, and that is enough to change its
// schedule.
Duration Workload::nudged(const LiveJob& job, Duration length) const {
  const Policy& policy = engine_.allocator().policy();
  const std::int64_t most_s = policy.slurm == nullptr ? 1 : 10;
  if (nudge_ == 0 || !policy.models_a_scheduler() || length <= std::chrono::seconds(most_s)) {
    return length;
  }
  const std::uint64_t random = internal::shuffle_key(nudge_, AgentId(job.id().name()));
  return length +
         std::chrono::seconds(static_cast<std::int64_t>(random % static_cast<std::uint64_t>(2 * most_s + 1)) - most_s);
}

TaskId Workload::start_group(LiveJob& job, TaskCount count) {
  if (std::vector<Period>& waits = results_[job.index].later_waits; !waits.empty()) {
    waits.back().to = std::min(waits.back().to, engine_.now);
  }
  const TaskLengths::Run& run = job.lengths.runs.at(job.run);
  job.groups.push_back({count, engine_.now, run.is_assumed});
  job.groups.back().end = engine_.now + nudged(job, run.length);
  schedule_end(job, job.groups.back().end +
                        (engine_.allocator().policy().kueue == nullptr ? Duration() : job.row->spec->lingers));
  job.taken_of_run += count;
  if (job.taken_of_run == run.count) {
    ++job.run;
    job.taken_of_run = 0;
  }
  job.waiting -= count;
  job.running += count;
  return task_id(job, job.groups.size() - 1);
}

void Workload::launch(LiveJob& job, TaskCount count, Resources& pool, Accept& accept) {
  while (count > 0) {
    const TaskLengths::Run& run = job.lengths.runs.at(job.run);
    Resources of_one = pool.pick(job.shape);
    const TaskCount alike = std::min({count, run.count - job.taken_of_run, pool.count_of(of_one)});

    pool -= of_one * alike;
    accept.tasks.push_back({start_group(job, alike), std::move(of_one), job.id(), {}, alike});
    count -= alike;
  }
}

void Workload::launch_on_all(LiveJob& job, const JobTasks& tasks, Resources offered, Accept& accept) {
  for (TaskCount left = tasks.count; left > 0;) {
    Resources of_one;
    for (const auto& [kind, amount] : offered) {
      of_one.add(kind, Fraction{1, left}.rounded_down(amount));
    }
    // What does not divide evenly goes to the last task.
    const TaskCount alike =
        std::min(job.lengths.runs.at(job.run).count - job.taken_of_run, of_one * left == offered ? left : left - 1);
    const Resources held = max(of_one, job.shape);  // with memory that Slurm does not count
    offered -= of_one * alike;
    accept.tasks.push_back({start_group(job, alike), std::move(of_one), job.id(), {}, alike});
    job.groups.back().holding = held == job.shape && tasks.partition.empty()
                                    ? nullptr
                                    : holdings({.resources = held, .partition = tasks.partition});
    left -= alike;
  }
}

void Workload::schedule_end(const LiveJob& job, Instant end) {
  const std::size_t group = job.groups.size() - 1;
  auto& batches = ends_[end];
  if (!batches.empty() && batches.back().age == job.age && batches.back().last + 1 == group) {
    batches.back().last = group;
  } else {
    batches.push_back({job.age, group, group});
  }
}

void Workload::record_end(LiveJob& job, LiveJob::Group& group) {
  group.running = false;
  job.running -= group.count;
  results_[job.index].add({group.count, {group.start, std::min(engine_.now, group.end)}, group.holding});
}

void Workload::add_up(const LiveJob& job) {
  JobResult& result = results_[job.index];
  result.finished = !job.cut_short && job.waiting == 0;
  result.is_refused = !job.startable && job.row->withdrawn == never;
}

std::vector<JobResult> Workload::take_results() {
  for_each([&](const LiveJob& job) { add_up(job); });
  return std::move(results_);
}

void Workload::review(LiveJob& job) {
  changed_(job);
  if (job.waiting == 0 && job.running == 0) {
    add_up(job);
    ended_.push_back(job.index);
    by_id_.erase(job.id());
    by_age_.erase(by_age_.find(job.age));
  }
}

void Workload::end_due_tasks() {
  if (next_end() > engine_.now) {
    return;
  }
  const auto due = ends_.extract(ends_.begin());
  for (const auto& [age, first, last] : due.mapped()) {
    const auto found = by_age_.find(age);
    if (found == by_age_.end()) {
      continue;  // it was cut short
    }
    LiveJob& job = found->second;
    for (std::size_t group = first; group <= last; ++group) {
      if (job.groups[group].running) {
        engine_.apply(TaskEnded{task_id(job, group)});
        record_end(job, job.groups[group]);
      }
    }
    review(job);
  }
}

void Workload::cut(LiveJob& job, bool all, std::string_view state) {
  for (std::size_t index = 0; index < job.groups.size(); ++index) {
    if (LiveJob::Group& group = job.groups[index]; group.running && (all || group.ends_at_withdrawal)) {
      engine_.apply(TaskEnded{task_id(job, index), Name(state)});
      record_end(job, group);
      job.cut_short = true;
    }
  }
}

void Workload::withdraw(LiveJob& job) {
  if (job.is_submitted) {
    engine_.apply(JobCancelled{job.id()});
  }
  job.cut_short |= std::exchange(job.waiting, 0) > 0;
  cut(job, /*all=*/false, "cancelled");
  review(job);
}

void Workload::preempt(LiveJob& job, std::optional<Instant> resubmit_at) {
  // One that only lingered has lost nothing.
  if (job.waiting == 0 && std::ranges::none_of(job.groups, [&](const LiveJob::Group& group) {
        return group.running && group.end > engine_.now;
      })) {
    std::ranges::for_each(job.groups, [&](LiveJob::Group& group) { group.running ? record_end(job, group) : void(); });
    return review(job);
  }
  for (LiveJob::Group& group : job.groups) {
    if (group.running) {
      Holding holding = group.holding == nullptr ? Holding{job.shape} : *group.holding;
      holding.was_preempted = true;
      group.holding = holdings(std::move(holding));
      record_end(job, group);
    }
  }
  if (!resubmit_at) {
    job.cut_short = true;
    review(job);
    return;
  }
  job.is_submitted = false;
  job.waiting = job.row->spec->declared.tasks;
  job.run = 0;
  results_[job.index].later_waits.push_back({*resubmit_at, never});
}

Duration Workload::pause_after_eviction(LiveJob& job, const JobId& by) {
  constexpr int without_pause = 4;
  constexpr int most_steps = 14;  // to eight years
  constexpr std::uint64_t most_beyond_arrivals = 20'000;
  const int steps = job.row->spec->is_kueues() ? ++job.evictions_by[by] - without_pause : 0;
  bool& is_in_circle = results_[job.index].was_in_circle;
  is_in_circle |= steps > 0;
  if (is_in_circle && ++evictions_beyond_arrivals_ > most_beyond_arrivals) {
    refuse(
        "by {}, so many Workloads evict each other in circles that their evictions outnumber new Workloads by {}. The "
        "replay stops there, since its figures would mean nothing. Let the queues preempt less, or choose a period "
        "that ends earlier",
        Zone().rfc3339(std::chrono::floor<std::chrono::seconds>(engine_.now)), format_number(most_beyond_arrivals));
  }
  if (steps <= 0) {
    return {};
  }

  return std::chrono::seconds(std::int64_t{1} << (2 * std::min(steps, most_steps)));
}

std::vector<std::size_t> Workload::lose(const std::vector<TaskId>& tasks) {
  std::map<std::size_t, LiveJob*> hit;
  for (const TaskId& task : tasks) {
    const std::size_t slash = task.text().rfind('/');
    LiveJob* const job = slash == std::string_view::npos ? nullptr : find(JobId(task.text().substr(0, slash)));
    std::size_t group = 0;
    std::from_chars(task.text().data() + slash + 1, task.text().data() + task.text().size(), group);
    if (job != nullptr && group > 0 && group <= job->groups.size()) {  // or else it was running before the demand began
      record_end(*job, job->groups[group - 1]);
      job->cut_short = true;
      hit[job->age] = job;
    }
  }
  std::vector<std::size_t> indexes;
  for (const auto& [age, job] : hit) {
    indexes.push_back(job->index);
    if (job->gang) {
      cut(*job, /*all=*/true, "lost");
    }
    review(*job);
  }
  return indexes;
}

}  // namespace fairledger::model
