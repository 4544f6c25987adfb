#include "replay/waits/reasons.h"

#include <algorithm>

#include "allocator/site/filters.h"
#include "allocator/site/spelling/reason_text.h"

namespace fairledger::audit {

namespace {

// Whether any run, wherever it is, can change their answer.
bool depend_on_any_run(const site::JobClass& jobs) {
  return jobs.job.pod_terms().constraints.has_ports() ||
         std::ranges::any_of(jobs.terms->on_running_work,
                             [](const site::AppliedLimit& each) { return each.limit->is_on_nodes(); });
}

void sort_by_age(std::vector<const WaitingClass*>& classes) {
  std::ranges::sort(classes, {}, [](const WaitingClass* jobs) { return jobs->waits.begin()->first; });
}

}  // namespace

void Reasons::for_each_tally(const WaitingClass& jobs, absl::FunctionRef<void(const Tally&)> visit) {
  for (const InPartition& each : jobs.partitions) {
    for (const std::vector<site::AppliedLimit>* limits : {&each.terms->on_running_work, &each.terms->budgets}) {
      std::ranges::for_each(*limits, [&](const site::AppliedLimit& applied) { visit({applied.counter}); });
    }
    if (depend_on_any_run(each)) {
      visit({.common = Common::any_run});
    }
  }
  const JobOptions& options = jobs.spec->declared.options;
  if (options.array_limit > 0) {
    visit({.array = options.array});
  }
  if (!options.licences.empty()) {
    visit({.common = Common::licences});
  }
}

void Reasons::note_new(const WaitingClass& jobs) {
  for_each_tally(jobs, [&](const Tally& tally) { by_tally_[tally].insert(&jobs); });
  unreviewed_.insert(&jobs);
  unlisted_.insert(&jobs);
}

void Reasons::note_gone(const WaitingClass& jobs) {
  for_each_tally(jobs, [&](const Tally& tally) {
    if (const auto found = by_tally_.find(tally); found != by_tally_.end()) {
      found->second.erase(&jobs);
      if (found->second.empty()) {
        by_tally_.erase(found);
      }
    }
  });
  rooms_.drop(jobs);
  deadlines_.erase({jobs.known_until, &jobs});
  unreviewed_.erase(&jobs);
  unlisted_.erase(&jobs);
  could_start_.clear();
}

void Reasons::forget_answers(const WaitingClass& jobs) {
  if (std::ranges::any_of(jobs.partitions, [](const InPartition& each) { return each.known.answer.has_value(); })) {
    unlist(jobs);
    std::ranges::for_each(jobs.partitions, [](const InPartition& each) { each.known.answer.reset(); });
    unreviewed_.insert(&jobs);
  }
}

void Reasons::forget_all(const WaitingClass& jobs) {
  forget_answers(jobs);
  for (const InPartition& each : jobs.partitions) {
    each.known.is_at_a_limit.reset();
    each.known.open.reset();
    each.known.usable.reset();
  }
  unreviewed_.insert(&jobs);
}

void Reasons::note_run(const RecordedRun& run, int sign) {
  has_site_changed_ = true;
  rooms_.note(run, sign);
  const auto forget = [&](const Tally& tally) {
    if (const auto found = by_tally_.find(tally); found != by_tally_.end()) {
      std::ranges::for_each(found->second, [&](const WaitingClass* jobs) { forget_all(*jobs); });
    }
  };
  std::ranges::for_each(run.terms->counters, [&](const site::Counter* counter) { forget({counter}); });
  forget({.common = Common::any_run});
  if (run.job->options.array_limit > 0) {
    forget({.array = run.job->options.array});
  }
  if (!run.job->options.licences.empty()) {
    forget({.common = Common::licences});
  }
}

void Reasons::note_config_change() {
  has_site_changed_ = true;
  by_tally_.clear();
  margin_.forget();
  for (const auto& [oldest, jobs] : waiting_) {
    forget_all(*jobs);
    rooms_.drop(*jobs);
    note_new(*jobs);
  }
}

void Reasons::catch_up(Instant now) {
  if (std::exchange(now_, now) == now && !has_site_changed_) {
    return;
  }
  until_ = never;
  could_start_.clear();
  if (now >= next_downtime_edge_) {
    is_allocator_down_ = false;
    next_downtime_edge_ = never;
    for (const Period& downtime : record_.downtimes) {
      is_allocator_down_ |= downtime.contains(now);
      const Instant edge = downtime.from > now ? downtime.from : downtime.to;
      next_downtime_edge_ = edge > now ? std::min(next_downtime_edge_, edge) : next_downtime_edge_;
    }
    std::ranges::for_each(waiting_, [&](const auto& entry) { forget_all(*entry.second); });
  }
  for (; !deadlines_.empty() && deadlines_.begin()->first <= now; deadlines_.erase(deadlines_.begin())) {
    deadlines_.begin()->second->known_until = never;
    forget_all(*deadlines_.begin()->second);
  }
  if (std::exchange(has_site_changed_, false)) {
    rooms_.retest(std::bind_front(&Reasons::forget_answers, this));
  }
}

void Reasons::begin_review() {
  changed_.assign(unreviewed_.begin(), unreviewed_.end());
  unreviewed_.clear();
  sort_by_age(changed_);
}

Instant Reasons::until() const {
  return std::min({until_, next_downtime_edge_, deadlines_.empty() ? never : deadlines_.begin()->first});
}

void Reasons::for_each_rival(const WaitingClass& jobs, absl::FunctionRef<void(const WaitingClass*)> visit) const {
  for (const InPartition& each : jobs.partitions) {
    for (const site::AppliedLimit& applied : each.terms->on_running_work) {
      std::ranges::for_each(by_tally_.at({applied.counter}), visit);
    }
  }
}

std::vector<const WaitingClass*> Reasons::with_their_rivals(std::vector<const WaitingClass*> classes) const {
  absl::flat_hash_set<const WaitingClass*> found(classes.begin(), classes.end());
  absl::flat_hash_set<const site::Counter*> counters;
  for (std::size_t index = 0; index < classes.size(); ++index) {
    for (const InPartition& each : classes[index]->partitions) {
      for (const site::AppliedLimit& applied : each.terms->on_running_work) {
        if (counters.insert(applied.counter).second) {
          std::ranges::copy_if(by_tally_.at({applied.counter}), std::back_inserter(classes),
                               [&](const WaitingClass* rival) { return found.insert(rival).second; });
        }
      }
    }
  }
  sort_by_age(classes);
  return classes;
}

void Reasons::holds_until(const WaitingClass& jobs, Instant time) {
  if (time > now_ && time < jobs.known_until) {
    deadlines_.erase({std::exchange(jobs.known_until, time), &jobs});
    deadlines_.emplace(time, &jobs);
  }
}

void Reasons::note_limit(const WaitingClass& jobs, const InPartition& in_partition, const site::Reason& cause) {
  if (!in_partition.terms->budgets.empty()) {
    holds_until(jobs, site_.rules().priority.tick_at(now_) + site_.rules().priority.calc_period);
  }
  if (cause.rule == site::Rule::running_limit && cause.limit->limit->measure == site::Limit::Measure::minutes_left) {
    const Instant end = end_of_excess(*cause.limit, *in_partition.terms, in_partition.request);
    holds_until(jobs, end > now_ ? end : end + site_.rules().priority.calc_period);
  }
}

void Reasons::note_coming_reservations(const WaitingClass& jobs, const InPartition& in_partition) {
  const auto& all = site_.reservations();
  const Duration time_limit = in_partition.request.time_limit;
  const auto next =
      std::ranges::partition_point(all, [&](const auto& each) { return each.reservation->from <= now_ + time_limit; });
  holds_until(jobs, next == all.end() ? never : next->reservation->from - time_limit);
}

const NodeSet& Reasons::open_nodes(const WaitingClass& jobs, const InPartition& in_partition) {
  std::optional<NodeSet>& open = in_partition.known.open;
  if (!open) {
    note_coming_reservations(jobs, in_partition);
    open = site::open_nodes(site_, in_partition, start()) & in_partition.large_nodes;
  }
  return *open;
}

NodeSet Reasons::open_nodes(const WaitingClass& jobs) {
  NodeSet nodes;
  std::ranges::for_each(jobs.partitions, [&](const InPartition& each) { nodes |= open_nodes(jobs, each); });
  return nodes;
}

const NodeSet& Reasons::usable_nodes(const WaitingClass& jobs, const InPartition& in_partition) {
  std::optional<NodeSet>& usable = in_partition.known.usable;
  if (!usable) {
    note_coming_reservations(jobs, in_partition);
    usable = site::usable_nodes(site_, in_partition, start());
  }
  return *usable;
}

bool Reasons::is_at_a_limit(const WaitingClass& jobs, const InPartition& in_partition) {
  std::optional<bool>& known = in_partition.known.is_at_a_limit;
  if (!known && in_partition.has_limits()) {
    const site::Reason cause = limit_on(site_, in_partition, now_, jobs.are_whole_jobs);
    note_limit(jobs, in_partition, cause);
    known = cause || node_limit_on(site_, in_partition);
  }
  return known.value_or(false);
}

Reasons::Answer Reasons::work_out(const WaitingClass& jobs, const InPartition& in_partition) {
  using enum site::Rule;
  if (in_partition.has_unmodelled_limit && (!in_partition.refusal || in_partition.refusal.rule == size)) {
    return {WaitReason::limit};
  }
  site::Reason cause = why_not(site_, in_partition, start(), jobs.are_whole_jobs, [&](const NodeSet& nodes) {
    return depend_on_any_run(in_partition) ? site_.fits(in_partition, nodes)
                                           : rooms_.watch(jobs, in_partition, nodes).fits;
  });
  if (!cause || cause.rule > room) {
    note_coming_reservations(jobs, in_partition);
  }
  // Slurm counts down the minutes of running jobs only once in a PriorityCalcPeriod, at times that it does not record.
  if (!cause && site_.is_slurms() && !in_partition.terms->on_running_work.empty()) {
    cause = limit_on(site_, in_partition, now_ - site_.rules().priority.calc_period, jobs.are_whole_jobs);
    cause = cause.rule == running_limit ? cause : site::Reason();
  }
  note_limit(jobs, in_partition, cause);

  // A job of a reservation that has begun may use no other nodes.
  if (cause.rule == room || cause.rule == ports || (cause.rule == own_reservation && cause.reservation->from <= now_)) {
    return {WaitReason::resources};
  }
  if (cause) {
    return {cause.rule < room ? WaitReason::limit : WaitReason::outage, cause};
  }
  return {is_allocator_down_ ? WaitReason::outage : WaitReason::unexplained};
}

const Reasons::Answer& Reasons::answer_for(const WaitingClass& jobs, const InPartition& in_partition) {
  std::optional<Answer>& known = in_partition.known.answer;
  return known ? *known : known.emplace(work_out(jobs, in_partition));
}

const Reasons::InPartition& Reasons::nearest(const WaitingClass& jobs) {
  constexpr std::array nearest_first{WaitReason::unexplained, WaitReason::outage, WaitReason::resources,
                                     WaitReason::limit};
  return *std::ranges::min_element(jobs.partitions, {}, [&](const InPartition& each) {
    return std::ranges::find(nearest_first, answer_for(jobs, each).reason);
  });
}

Waits::Why Reasons::common_why(const WaitingClass& jobs) {
  const InPartition& in_partition = nearest(jobs);
  const auto [reason, cause] = answer_for(jobs, in_partition);
  if (cause) {
    return {.reason = reason,
            .detail = to_text(cause, in_partition, site_),
            .names_a_reservation = cause.reservation != nullptr};
  }
  return {reason, reason == WaitReason::limit ? std::string(jobs.spec->reason.text())
                                              : (reason == WaitReason::outage ? "the allocator was down" : "")};
}

}  // namespace fairledger::audit
