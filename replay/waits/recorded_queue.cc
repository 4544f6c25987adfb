#include "replay/waits/recorded_queue.h"

namespace fairledger::audit {
namespace {

// sacct's Reason stands in for a limit that the rules lack, or that they do not model.
bool is_beyond_the_rules(std::string_view reason, const site::JobClass& jobs, const site::Rules& rules) {
  const site::Terms& terms = *jobs.terms;
  const auto has = [&](std::string_view word) { return reason.find(word) != std::string_view::npos; };
  if (reason.starts_with("Partition")) {
    return !terms.partition->nodes;
  }
  if (reason.starts_with("JobArray")) {
    return jobs.job.options.array_limit == 0;
  }
  if (reason == "Licenses") {
    return std::ranges::none_of(jobs.job.options.licences,
                                [&](const Resource& each) { return rules.licences[each.kind].has_value(); });
  }
  if (has("Grp") && (has("Wall") || (has("Minutes") && !has("RunMinutes")))) {
    return true;
  }
  const auto is_of_its_sort = [&](const site::AppliedLimit& limit) {
    return (limit.holder.kind == site::Holder::Kind::qos) != reason.starts_with("Assoc");
  };
  return std::ranges::none_of(terms.on_running_work, is_of_its_sort) &&
         std::ranges::none_of(terms.on_each_job, is_of_its_sort);
}

}  // namespace

Reasons& RecordedQueue::reasons() {
  reasons_.catch_up(now_);
  return reasons_;
}

void RecordedQueue::admit(const Wait& wait) {
  const Instant from = period_.from;
  const bool runs = wait.span != nullptr && !wait.span->period.empty() && wait.span->period.to > from;
  const bool waits = !wait.period.empty() && wait.period.to > from;
  if (!runs && !waits) {
    return;
  }
  const auto living = living_.insert(living_.end(), {wait});
  const auto add = [&, number = ++waits_admitted_](Instant time, Step step) {
    changes_.push({{std::max(time, from), step, wait.period.from, number}, living});
  };
  if (waits || (are_starts_watched_ && wait.period.to >= from)) {
    add(wait.period.from, Step::arrives);
  }
  add(wait.period.to, runs ? Step::starts : Step::is_withdrawn);
  if (runs) {
    add(wait.span->period.to, Step::ends);
  }
}

Instant RecordedQueue::next_config_change() const {
  const auto time_of = [](const auto& all, std::size_t next) { return next < all.size() ? all[next].time : never; };
  return std::min({time_of(record_.config_changes, next_event_), time_of(record_.sightings, next_sighting_),
                   next_reservation_edge_});
}

void RecordedQueue::add_waiting_again() {
  std::map<WaitId, const JobSpec*> oldest_first;
  for (const auto& [oldest, jobs] : by_age_) {
    for (auto wait = jobs->waits.begin(); jobs->are_whole_jobs && wait != jobs->waits.end(); ++wait) {
      oldest_first[wait->first] = jobs->spec;
    }
  }
  for (const auto& [id, spec] : oldest_first) {
    site_.add_waiting(spec->declared, spec->user, static_cast<std::uint64_t>(id), now_);
  }
}

void RecordedQueue::add_past_use() {
  AllocatorState past;
  record_.past.add_to(past, now_, site_.rules());
  std::ranges::for_each(past.usage, [&](const auto& usage) { site_.usage().restore(usage); });
  std::ranges::for_each(past.spent, [&](const auto& spent) { site_.spending().usage.restore(spent); });
  const bool begins_later = site_.is_slurms() && now_ > record_.period.from;
  // Less than a thousandth is left of what ran before that.
  const Duration half_life = site_.rules().priority.half_life;
  const Instant earliest =
      half_life == Duration::zero() || site_.rules().has_budgets ? Instant::min() : now_ - 10 * half_life;
  for (JobIndex index = 0; begins_later && index < record_.size() && record_.job(index).arrival < now_; ++index) {
    for (const Span& span : record_.result(index).spans) {
      if (Period{record_.period.from, now_}.contains(span.period.from) && span.period.to > earliest) {
        site_.add_past(record_.job(index), span, now_);
      }
    }
  }
}

void RecordedQueue::reconfigure() {
  const bool is_first = next_reservation_edge_ == Instant::min();
  const std::uint64_t version = site_.version();
  bool has_new_policy = is_first;
  for (; next_event_ < record_.config_changes.size() && record_.config_changes[next_event_].time <= now_;
       ++next_event_) {
    const Event& event = record_.config_changes[next_event_].event;
    site_.follow(event);
    if (std::holds_alternative<PolicyChanged>(event)) {
      config_.follow(event);
      has_new_policy = true;
    }
  }
  for (; next_sighting_ < record_.sightings.size() && record_.sightings[next_sighting_].time <= now_;
       ++next_sighting_) {
    site_.follow(record_.sightings[next_sighting_]);
  }
  if (has_new_policy) {
    policy_ = Policy::from(config_.policy());
    site_.set_policy(policy_, now_);
    add_waiting_again();
  }
  if (is_first) {
    add_past_use();
  }
  site_.forget_reservations_over_by(now_);
  out_ = site_.nodes().draining();
  next_reservation_edge_ = never;
  for (const auto& [reservation, nodes] : site_.reservations()) {
    const bool has_begun = reservation->from <= now_;
    out_ |= has_begun ? nodes : NodeSet();
    next_reservation_edge_ = std::min(next_reservation_edge_, has_begun ? reservation->to : reservation->from);
  }
  for (auto entry = by_age_.begin(); version != site_.version() && entry != by_age_.end(); ++entry) {
    evaluate(classes_.at(*keys_.at(entry->second).key));
  }
  reasons_.note_config_change();
  std::ranges::for_each(observers_, &QueueObserver::note_config_change);
}

void RecordedQueue::evaluate(WaitingClass& jobs) {
  const JobSpec& spec = *jobs.spec;
  const Name& where = record_.where(spec);
  jobs.partition = spec.declared.partition.empty() ? site_.rules().default_partition : spec.declared.partition;
  jobs.where = where.empty() ? jobs.partition : where;
  jobs.nodes.clear();
  for (WaitingClass::InPartition& each : jobs.partitions) {
    site_.evaluate(each, now_);
    each.large_nodes = each.nodes & each.need->large_enough();
    each.has_unmodelled_limit = !spec.reason.empty() && is_beyond_the_rules(spec.reason.text(), each, site_.rules());
    jobs.nodes |= each.large_nodes;
  }
}

WaitingClass& RecordedQueue::class_for(const Wait& wait, WaitId id) {
  const JobSpec& spec = *wait.job->spec;
  const Likeness likeness{&spec, wait.tasks, wait.is_of_whole_job};
  WaitingClass*& known = classes_of_like_[likeness];
  if (known != nullptr) {
    return *known;
  }
  JobSubmitted job = spec.declared;
  job.tasks = std::max({wait.tasks, spec.like_members, TaskCount{1}});
  job.gang |= spec.like_members > 0;
  job.nodes = wait.is_of_whole_job ? job.nodes : 0;
  Resources asked = spec.asked.empty() ? job.resources.by_name() * wait.tasks : spec.asked;
  const auto [place, is_new] = classes_.try_emplace(
      {site::class_key_of(job, spec.user, job.partition, job.tasks), asked, spec.reason, wait.is_of_whole_job});
  WaitingClass& jobs = place->second;

  if (is_new) {
    jobs = {&spec, std::move(asked), wait.is_of_whole_job};
    for (const Name& partition : site::partitions_named_by(job)) {
      jobs.partitions.push_back({{job, spec.user, partition, job.tasks}});
    }
    evaluate(jobs);
    keys_[&jobs].key = &place->first;
    by_age_.emplace_hint(by_age_.end(), id, &jobs);
    reasons_.note_new(jobs);
  }
  keys_[&jobs].likenesses.push_back(likeness);
  known = &jobs;
  return jobs;
}

void RecordedQueue::forget(const WaitingClass& jobs) {
  reasons_.note_gone(jobs);
  const Keys keys = std::move(keys_.extract(&jobs).mapped());
  std::ranges::for_each(keys.likenesses, [&](const Likeness& likeness) { classes_of_like_.erase(likeness); });
  classes_.erase(classes_.find(*keys.key));
}

void RecordedQueue::enqueue(Living& living) {
  const Wait& wait = living.wait;
  const JobSpec& spec = *wait.job->spec;
  living.id = WaitId{++waits_begun_};
  WaitingClass& jobs = class_for(wait, living.id);
  living.jobs = &jobs;
  reasons_.note_other_number(jobs);
  jobs.waits.emplace_hint(jobs.waits.end(), living.id, wait);
  if (wait.is_of_whole_job) {
    site_.add_waiting(spec.declared, spec.user, static_cast<std::uint64_t>(living.id), now_);
  }
  std::ranges::for_each(observers_, [&](QueueObserver* observer) { observer->note_wait(jobs, living.id, wait, +1); });
}

void RecordedQueue::dequeue(Living& living) {
  WaitingClass* const jobs = std::exchange(living.jobs, nullptr);
  if (jobs == nullptr) {
    return;
  }
  const bool is_oldest = jobs->waits.begin()->first == living.id;
  reasons_.note_other_number(*jobs);
  if (is_oldest) {
    reasons_.unlist(*jobs);
    by_age_.erase(living.id);
  }
  jobs->waits.erase(living.id);
  site_.remove_waiting(static_cast<std::uint64_t>(living.id), now_);
  if (is_oldest && !jobs->waits.empty()) {
    by_age_[jobs->waits.begin()->first] = jobs;
  }
  std::ranges::for_each(observers_,
                        [&](QueueObserver* observer) { observer->note_wait(*jobs, living.id, living.wait, -1); });
  if (jobs->waits.empty()) {
    forget(*jobs);
  }
}

void RecordedQueue::start_all(std::vector<Living*>& starting) {
  // Of jobs that start together, those on one node are placed first, since the record says just where they are.
  const bool are_several = starting.size() > 1;
  if (are_several) {
    std::ranges::stable_partition(starting,
                                  [](const Living* each) { return each->wait.job->spec->declared.nodes == 1; });
  }
  if (are_starts_watched_ && are_several) {
    std::ranges::for_each(
        starting, [&](Living* each) { site_.hold_on_trial(each->run.emplace(site_.run_for(each->wait)), true); });
    std::ranges::for_each(starting, [&](Living* each) { site_.hold_on_trial(*each->run, false); });
    std::ranges::stable_sort(starting, std::less(), [&](const Living* each) {
      return each->jobs == nullptr
                 ? site::Rank{INT_MAX}
                 : reasons().contender(*each->jobs, each->jobs->in(each->run->partition), each->id).rank;
    });
  }
  for (Living* each : starting) {
    RecordedRun& run = each->run ? *each->run : each->run.emplace(site_.run_for(each->wait));
    if (each->jobs != nullptr) {
      std::ranges::for_each(observers_,
                            [&](QueueObserver* observer) { observer->note_start(*each->jobs, each->id, run); });
    }
    dequeue(*each);
    site_.start(run, now_);
    reasons_.note_run(run, +1);
    std::ranges::for_each(observers_, [&](QueueObserver* observer) { observer->note_run(run, +1); });
  }
}

void RecordedQueue::take_changes() {
  std::vector<Living*> starting;
  for (; !changes_.empty() && std::get<0>(changes_.top().order) <= now_; changes_.pop()) {
    Living& living = *changes_.top().living;
    switch (std::get<Step>(changes_.top().order)) {
      case Step::arrives:
        enqueue(living);
        break;
      case Step::starts:
        starting.push_back(&living);
        break;
      case Step::ends:
        std::ranges::for_each(observers_, [&](QueueObserver* observer) { observer->note_run(living.run.value(), -1); });
        site_.end(living.run.value(), now_);
        reasons_.note_run(living.run.value(), -1);
        [[fallthrough]];
      case Step::is_withdrawn:
        dequeue(living);
        living_.erase(changes_.top().living);
    }
  }
  start_all(starting);
}

void RecordedQueue::play(const Progress& progress) {
  are_starts_watched_ = std::ranges::any_of(observers_, &QueueObserver::watches_starts);
  for (std::uint64_t step = 1; now_ < period_.to; ++step) {
    if (next_config_change() <= now_) {
      reconfigure();
    }
    // Jobs that bring no change, such as those that never waited and ran no time, end no stretch.
    const auto next_change = [&] { return changes_.empty() ? never : std::get<0>(changes_.top().order); };
    const auto admit_until = [&](auto time) {
      for (; next_job_ < record_.size() && record_.job(next_job_).arrival <= time(); ++next_job_) {
        if (const JobResult& result = record_.result(next_job_);
            !result.finished || !result.started() || result.end() >= period_.from) {
          record_.for_each_wait(next_job_, std::bind_front(&RecordedQueue::admit, this));
        }
      }
    };
    admit_until([&] { return now_; });
    take_changes();
    admit_until(next_change);
    reasons().begin_review();
    std::ranges::for_each(observers_, [&](QueueObserver* observer) { observer->review(reasons_); });
    const Period stretch{now_, std::min({next_change(), next_config_change(), reasons_.until(), period_.to})};
    expect(!stretch.empty(), "time goes on");
    std::ranges::for_each(observers_, [&](QueueObserver* observer) { observer->pass(stretch); });
    now_ = stretch.to;
    if (progress && step % 4096 == 0) {
      progress(std::chrono::duration<double>(now_ - period_.from) / period_.length());
    }
  }
  std::ranges::for_each(observers_, &QueueObserver::finish);
}

}  // namespace fairledger::audit
