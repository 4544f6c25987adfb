#include "replay/demand/job_table.h"

#include <algorithm>

namespace fairledger {
namespace {

// A job that is known only by its totals is a gang with a task for each GPU, or else for each CPU.
TaskCount tasks_of(const ObservedJob& job) {
  if (job.tasks > 0) {
    return job.tasks;
  }
  const Amount gpus = job.resources[Kind::gpus()];
  return std::clamp<TaskCount>((gpus.is_zero() ? job.resources[Kind::cpus()] : gpus) / Amount::units(1), 1,
                               max_tasks_of_a_job);
}

// 0 if it got another number of nodes than it asked for, and so did not mind.
TaskCount nodes_of(const ObservedJob& job, TaskCount tasks) {
  const Amount given = job.details.other[nodes_kind()];
  const Amount asked = job.details.requested[nodes_kind()];
  return asked.is_zero() || asked == given ? std::min(given / Amount::units(1), tasks) : 0;
}

}  // namespace

Instant JobResult::end() const {
  return std::ranges::max(spans, {}, [](const Span& span) { return span.period.to; }).period.to;
}

void JobResult::add(const Span& span) {
  if (started() && spans.back() == Span{spans.back().count, span.period, span.holding, span.place}) {
    spans.back().count += span.count;
  } else {
    spans.insert(
        std::ranges::upper_bound(spans, span.period.from, {}, [](const Span& other) { return other.period.from; }),
        span);
  }
}

JobSubmitted JobRow::as_submitted() const {
  JobSubmitted job = spec->declared;
  job.job = id;
  job.duration = duration;
  return job;
}

Resources JobRow::held_in(const Span& span) const {
  return span.holding == nullptr ? spec->declared.resources * span.count
                                 : span.holding->resources * (span.count / span.holding->tasks);
}

ResourceTime JobRow::used_in(const JobResult& result) const {
  ResourceTime used;
  std::ranges::for_each(result.spans, [&](const Span& span) { used += used_in(span, {}); });
  return used;
}

ResourceTime JobRow::used_in(const Span& span, const Period& period) const {
  const Duration whole = span.period.length();
  const Duration part = span.period.clipped_to(period).length();
  Duration awake = part;
  if (span.holding != nullptr && span.holding->suspended > Duration::zero() && part > Duration::zero()) {
    awake -= Duration(static_cast<Duration::rep>(Int128{std::min(span.holding->suspended, whole).count()} *
                                                 part.count() / whole.count()));
  }
  ResourceTime used;
  for (const auto& [name, amount] : held_in(span).by_name()) {
    used.add(name, AmountTime::of(amount, name == Kind::cpus() ? awake : part));
  }
  return used;
}

bool JobResult::was_killed() const {
  return !finished && started() && spans.back().was_preempted() &&
         (later_waits.empty() || later_waits.back().to <= spans.back().period.from);
}

JobRow JobTable::row_for(JobSpec spec, Instant submit) {
  JobRow row{.id = std::exchange(spec.declared.job, {}),
             .submit = submit,
             .arrival = submit,
             .duration = std::exchange(spec.declared.duration, {})};
  row.spec = specs_(std::move(spec));
  return row;
}

JobRow JobTable::row_for(JobSpec spec, const ObservedJob& job, Instant record_end) {
  const Instant end_of_wait = job.start.value_or(job.end.value_or(std::max(record_end, job.submit)));
  spec.user = job.user;
  spec.origin = job.is_resize() ? JobSpec::Origin::resize : JobSpec::Origin::submitted;
  spec.wait_known = job.wait_known;
  spec.queued = job.queued;
  JobRow row = row_for(std::move(spec), std::min(job.submit, end_of_wait));
  row.arrival = job.held ? end_of_wait : std::min(job.arrival(), end_of_wait);
  if (!job.start) {
    row.withdrawn = job.held ? end_of_wait : job.end.value_or(never);
    return row;
  }
  const TaskCount tasks = row.spec->declared.tasks;
  const Period run{*job.start, job.end.value_or(record_end)};
  const Holding::Ending ending = job.end ? Holding::Ending::own : Holding::Ending::still_running;
  row.recorded.add(
      {tasks, run,
       holdings({job.resources,
                 tasks,
                 job.user,
                 ending,
                 {},
                 job.details.state.text() == "PREEMPTED",
                 std::min(job.suspended, run.length()),
                 row.spec->declared.partition == job.details.partition ? Name() : job.details.partition})});
  row.recorded.finished = job.end.has_value();
  return row;
}

// Unlike the standard stable sort, it needs no second copy of millions of rows.
void JobTable::sort_by_arrival() {
  if (std::ranges::is_sorted(*this, {}, &JobRow::arrival)) {
    return;
  }
  std::vector<std::pair<Instant, JobIndex>> order;
  order.reserve(size());
  for (const JobRow& job : *this) {
    order.emplace_back(job.arrival, order.size());
  }
  std::ranges::sort(order);
  for (JobIndex first = 0; first < order.size(); ++first) {
    JobIndex place = first;
    for (; order[place].second != first; place = std::exchange(order[place].second, place)) {
      std::swap((*this)[place], (*this)[order[place].second]);
    }
    order[place].second = place;
  }
}

bool asked_for_any_gpu(const ObservedJob& job) {
  const Resources& asked = job.details.requested;
  return !job.from_kubernetes && !asked.empty() && std::ranges::none_of(asked, is_gpu_type, &Resource::kind);
}

Resources without_gpu_types(const Resources& resources) {
  Resources rest;
  for (const auto& [kind, amount] : resources) {
    rest.add(kind, is_gpu_type(kind) ? Amount() : amount);
  }
  return rest;
}

JobSubmitted declared_job(const ObservedJob& observed) {
  const TaskCount tasks = tasks_of(observed);
  Resources of_one;
  for (const auto& [name, amount] : observed.resources) {
    of_one.add(name, Fraction{1, tasks}.rounded_down(amount));
  }
  const bool ran_to_end = observed.start && observed.end;
  const JobDetails& details = observed.details;
  const auto priority = static_cast<std::int32_t>(details.priority.value_or(0));
  return {observed.from_kubernetes ? observed.shown_id() : observed.job,
          observed.framework_or_user(),
          observed.role,
          of_one,
          observed.user,
          tasks,
          /*gang=*/tasks > 1,
          ran_to_end ? std::optional(*observed.end - *observed.start - observed.suspended) : std::nullopt,
          observed.time_limit,
          observed.details.partition,
          observed.details.qos,
          observed.details.reservation,
          nodes_of(observed, tasks),
          observed.from_kubernetes
              ? std::make_shared<const PodTerms>(PodTerms{
                    .constraints = NodeConstraints(std::string(details.constraints.text())), .priority = priority})
              : nullptr};
}

}  // namespace fairledger
