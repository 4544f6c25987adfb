#include "replay/waits/wait_tally.h"

#include "replay/waits/quota_play.h"
#include "replay/waits/shortages.h"
#include "replay/waits/summaries.h"

namespace fairledger::audit {
namespace {

class WaitTally : public QueueObserver {
 public:
  WaitTally(RecordedQueue& queue, const WaitQuestion& question, Waits& waits)
      : queue_(queue), question_(question), shortages_(queue.site(), question), waits_(waits) {
    const QueueRecord& record = queue.record();
    waits_ = {.period = queue.period(), .times = times_through(queue.period(), 120)};
    waits_.steps.resize(waits_.times.size() - 1);
    for (JobIndex index = 0; index < record.size(); ++index) {
      record.for_each_wait(index, [&](const Wait& wait) {
        if (const Period held = Period{wait.submit, wait.period.from}.clipped_to(queue.period());
            !held.empty() && is_subject(wait)) {
          add({held, {WaitReason::not_eligible, why_not_eligible(*wait.job->spec)}}, 1);
          add_to_job(wait, WaitReason::not_eligible, held.length());
        }
      });
    }
    add_waits_for_quota();
  }

  void note_wait(const WaitingClass& jobs, WaitId id, const Wait& wait, int sign) final {
    if (wait.period.empty() || !is_subject(wait)) {
      return;
    }
    Subjects& subjects = subjects_[&jobs];
    close(subjects);
    subjects.with_causes += wait.job->spec->cause.empty() || question_.only_totals ? 0 : sign;
    if (sign > 0) {
      subjects.members.try_emplace(subjects.members.end(), id, Member{wait, subjects.clock});
      return;
    }
    if (wait.span != nullptr && !question_.only_totals) {
      const auto is_barred = [&](const WaitingClass::InPartition& each) {
        return (each.refusal && each.refusal.rule != site::Rule::size) || queue_.reasons().is_at_a_limit(jobs, each);
      };
      waits_.started_past_limits += std::ranges::all_of(jobs.partitions, is_barred) ? 1U : 0U;
    }
    settle(subjects.members.extract(id).mapped(), subjects);
    if (subjects.members.empty()) {
      subjects_.erase(&jobs);
      fitting_.erase(&jobs);
      without_room_.erase(&jobs);
    }
  }

  void note_run(const RecordedRun& run, int sign) final {
    if (!question_.only_totals) {
      shortages_.note(run, sign);
    }
  }

  void review(Reasons& reasons) final {
    for (const WaitingClass* jobs : reasons.changed()) {
      if (const auto found = subjects_.find(jobs); found != subjects_.end()) {
        review(*jobs, found->second, reasons);
      }
    }
    const bool was_any_blocked = std::exchange(is_any_blocked_, !fitting_.empty() && reasons.is_any_blocked());
    for (auto jobs = fitting_.begin(); (was_any_blocked || is_any_blocked_) && jobs != fitting_.end(); ++jobs) {
      review_fitting(*jobs->first, *jobs->second, reasons);
    }
    shortage_.clear();
    for (const WaitingClass* jobs : without_room_) {
      shortage_.push_back({jobs->partition, jobs->nodes, &reasons.nearest(*jobs), reasons.open_nodes(*jobs),
                           std::ssize(subjects_.at(jobs).members)});
    }
  }

  void pass(const Period& stretch) final {
    if (!shortage_.empty()) {
      shortages_.add(shortage_, stretch.length());
    }
  }

  void finish() final {
    constexpr std::size_t most_details = 20;
    constexpr std::size_t most_jobs = 10;
    for (auto& [jobs, subjects] : subjects_) {
      close(subjects);
      std::ranges::for_each(subjects.members,
                            [&, &subjects = subjects](const auto& member) { settle(member.second, subjects); });
    }
    waits_.jobs = by_job_.size() + by_workload_.size();
    waits_.details.assign(details_.begin(), details_.end());
    keep_largest(waits_.details, most_details, [](const auto& detail) { return detail.second; });
    for (const auto& [key, wait] : by_job_) {
      const JobRow& job = queue_.record().job(key.first);
      waits_.longest.push_back({job.shown_id(), job.spec->user, key.second, wait, job.spec->declared.role});
    }
    for (const auto& [key, job] : by_workload_) {
      waits_.longest.push_back(job);
    }
    keep_largest(waits_.longest, most_jobs, [](const Waits::Job& job) { return job.wait.total(); });
    shortages_.finish(waits_);
    join_spans();
  }

 private:
  struct Member {
    Wait wait;
    WaitByReason clock_at_joining;
  };

  // The jobs in question of one class. They mostly have one reason, and a clock then counts for them all.
  struct Subjects {
    std::map<WaitId, Member> members;
    std::int64_t with_causes = 0;
    Instant since;
    Waits::Why common;

    std::vector<std::pair<const Wait*, Waits::Why>> own;  // in place of that, if their reasons differ
    WaitByReason clock;
  };

  std::string why_not_eligible(const JobSpec& spec) const {
    if (!spec.after.empty()) {
      return fmt::format("the end of job {}", spec.after.text());
    }
    if (const TaskCount limit = spec.declared.options.array_limit; limit > 0 && !spec.was_put_off) {
      return fmt::format("an array's limit of {} jobs at once", limit);
    }
    return queue_.record().is_observed ? "" : std::string(spec.cause.text());
  }

  bool is_subject(const Wait& wait) const {
    const JobSpec& spec = *wait.job->spec;
    return wait.is_of_whole_job && spec.origin != JobSpec::Origin::earlier_pod &&
           !queue_.record().waits_for_quota(spec) && question_.is_about(wait);
  }

  void add_to_workload(const JobRow& row, Instant first_queued, const WaitByReason& wait) {
    if (!question_.only_totals && wait.total() > Duration::zero()) {
      by_workload_.try_emplace({first_queued, row.id}, Waits::Job{row.id, row.spec->user, first_queued})
          .first->second.wait += wait;
    }
  }

  void add_waits_for_quota() {
    const auto is_about = [&](const QuotaAttempt& attempt) { return question_.is_about(attempt.wait()); };
    const auto add_wait = [&](const QuotaAttempt& attempt, const WaitByReason& wait) {
      add_to_workload(attempt.row, attempt.first_queued, wait);
    };
    play_quotas(queue_.record(), queue_.period(), {is_about, std::bind_front(&WaitTally::add, this), add_wait});
    for (const QuotaAttempt& attempt : queue_.record().attempts) {
      if (const Period held = Period{attempt.row.submit, attempt.row.arrival}.clipped_to(queue_.period());
          !held.empty() && is_about(attempt)) {
        WaitByReason wait;
        wait[WaitReason::not_eligible] = held.length();
        add({held, {WaitReason::not_eligible, "it was deactivated, or was backing off after an eviction"}}, 1);
        add_wait(attempt, wait);
      }
      if (attempt.eviction && queue_.period().contains(attempt.eviction->time) && is_about(attempt)) {
        waits_.evictions.push_back(*attempt.eviction);
      }
    }
    std::ranges::stable_sort(waits_.evictions, {}, &Waits::Eviction::time);
  }

  void add_to_job(const Wait& wait, WaitReason reason, Duration length) {
    if (const std::optional<Instant>& first_queued = wait.job->spec->declared.pod_terms().first_queued;
        first_queued && queue_.record().is_observed) {
      WaitByReason part;
      part[reason] = length;
      add_to_workload(*wait.job, *first_queued, part);
    } else if (!question_.only_totals && length > Duration::zero()) {
      by_job_[{wait.index, wait.submit}][reason] += length;
    }
  }

  void add(const Waits::Span& span, std::int64_t jobs) {
    const auto& [period, why] = span;
    waits_.wait[why.reason] += period.length() * jobs;
    if (question_.only_totals) {
      return;
    }
    if (!why.detail.empty()) {
      details_[why] += period.length() * jobs;
    }
    if (question_.with_spans) {
      waits_.spans.push_back(span);
    }
    const std::vector<Instant>& times = waits_.times;
    for (auto step = static_cast<std::size_t>(std::ranges::upper_bound(times, period.from) - times.begin()) - 1;
         step < waits_.steps.size() && times[step] < period.to; ++step) {
      waits_.steps[step][why.reason] += period.clipped_to({times[step], times[step + 1]}).length() * jobs;
    }
  }

  // Counts their time so far.
  void close(Subjects& subjects) {
    const Period period{std::exchange(subjects.since, queue_.now()), queue_.now()};
    if (period.empty() || subjects.members.empty()) {
      return;
    }
    if (subjects.own.empty()) {
      subjects.clock[subjects.common.reason] += period.length();
      add({period, subjects.common}, std::ssize(subjects.members));
    }
    for (const auto& [wait, why] : subjects.own) {
      add({period, why}, 1);
      add_to_job(*wait, why.reason, period.length());
    }
  }

  void settle(const Member& member, const Subjects& subjects) {
    for (std::size_t reason = 0; reason < wait_reason_count; ++reason) {
      add_to_job(member.wait, static_cast<WaitReason>(reason),
                 subjects.clock.lengths.at(reason) - member.clock_at_joining.lengths.at(reason));
    }
  }

  void set_common(Subjects& subjects, Waits::Why why) {
    if (why != subjects.common || !subjects.own.empty()) {
      close(subjects);
      subjects.common = std::move(why);
      subjects.own.clear();
    }
  }

  void review(const WaitingClass& jobs, Subjects& subjects, Reasons& reasons) {
    const WaitReason reason = reasons.common_reason(jobs);
    if (reason == WaitReason::resources && jobs.spec->is_kueues()) {
      fitting_.erase(&jobs);
      return set_common(subjects, {WaitReason::no_node});
    }
    if (reason == WaitReason::resources && !question_.only_totals) {
      without_room_.insert(&jobs);
    } else {
      without_room_.erase(&jobs);
    }

    if (reason != WaitReason::unexplained) {
      fitting_.erase(&jobs);
      return set_common(subjects, question_.only_totals ? Waits::Why{reason} : reasons.common_why(jobs));
    }
    fitting_[&jobs] = &subjects;
    if (!reasons.is_any_blocked()) {
      review_fitting(jobs, subjects, reasons);
    }
  }

  Waits::Why why_behind(const Wait* ahead, const Wait& wait) const {
    if (question_.only_totals) {
      return {ahead == nullptr ? WaitReason::unexplained : WaitReason::priority};
    }
    if (ahead == nullptr) {
      return {WaitReason::unexplained, std::string(wait.job->spec->cause.text())};
    }
    const RoleId& role = ahead->job->spec->declared.role;
    return {WaitReason::priority,
            (ahead->job->spec->declared.pod == nullptr ? "job " : "workload ") + quote(ahead->job->shown_id()), role};
  }

  // In Slurm's order, a job that is ahead of the oldest of a class is ahead of all, and if none is ahead of the
  // youngest, none is ahead of any.
  void review_fitting(const WaitingClass& jobs, Subjects& subjects, Reasons& reasons) {
    const auto& [oldest, first] = *subjects.members.begin();
    const WaitId youngest = subjects.members.rbegin()->first;
    const Wait* const ahead = reasons.job_ahead(jobs, oldest);
    const bool are_alike =
        oldest == youngest || !reasons.is_any_blocked() ||
        (queue_.site().is_slurms() && (ahead != nullptr || reasons.job_ahead(jobs, youngest) == nullptr));
    if (are_alike && (ahead != nullptr || subjects.with_causes == 0)) {
      return set_common(subjects, why_behind(ahead, first.wait));
    }
    close(subjects);
    subjects.own.clear();
    for (const auto& [id, member] : subjects.members) {
      subjects.own.emplace_back(&member.wait, why_behind(reasons.job_ahead(jobs, id), member.wait));
    }
  }

  void join_spans() {
    std::ranges::sort(waits_.spans, {}, [](const Waits::Span& span) { return span.period.from; });
    std::vector<Waits::Span> joined;
    for (Waits::Span& span : waits_.spans) {
      if (!joined.empty() && joined.back().why == span.why && joined.back().period.to == span.period.from) {
        joined.back().period.to = span.period.to;
      } else {
        joined.push_back(std::move(span));
      }
    }
    waits_.spans = std::move(joined);
  }

  RecordedQueue& queue_;
  const WaitQuestion& question_;
  Shortages shortages_;
  absl::node_hash_map<const WaitingClass*, Subjects> subjects_;
  absl::flat_hash_map<const WaitingClass*, Subjects*> fitting_;
  absl::flat_hash_set<const WaitingClass*> without_room_;
  std::vector<Shortages::Waiting> shortage_;  // of this stretch
  bool is_any_blocked_ = false;
  std::map<std::pair<JobIndex, Instant>, WaitByReason> by_job_;  // and by the submit time of each of its runs
  std::map<std::pair<Instant, JobId>, Waits::Job> by_workload_;
  std::map<Waits::Why, Duration> details_;
  Waits& waits_;
};

struct PassedOver : QueueObserver {
  explicit PassedOver(RecordedQueue& queue) : queue(queue) {}

  void review(Reasons& reasons) final {
    // A guess at another scheduler's order would not hold the job back in a replay.
    const bool is_order_modelled = queue.site().is_slurms() || !queue.record().is_observed;
    passed_over.clear();
    for (const auto& [oldest, jobs] : queue.waiting()) {
      const bool fits =
          jobs->are_whole_jobs && !jobs->spec->is_kueues() && reasons.common_reason(*jobs) == WaitReason::unexplained;
      for (auto wait = jobs->waits.begin(); fits && wait != jobs->waits.end(); ++wait) {
        if (!is_order_modelled || reasons.job_ahead(*jobs, wait->first) == nullptr) {
          passed_over.push_back(wait->second.index);
        }
      }
    }
  }

  void pass(const Period& stretch) final {
    std::ranges::for_each(passed_over, [&](JobIndex job) { moments[job] = stretch.to; });
  }

  RecordedQueue& queue;
  std::vector<JobIndex> passed_over;
  std::map<JobIndex, Instant> moments;
};

}  // namespace

std::unique_ptr<QueueObserver> wait_tally(RecordedQueue& queue, const WaitQuestion& question, Waits& waits) {
  return std::make_unique<WaitTally>(queue, question, waits);
}

Waits waits_in(const QueueRecord& record, const WaitQuestion& question, const Progress& progress) {
  Waits waits{record.period};
  if (!record.period.empty()) {
    RecordedQueue queue(record, record.period);
    WaitTally tally(queue, question, waits);
    queue.add_observer(tally);
    queue.play(progress);
  }
  return waits;
}

std::map<JobIndex, Instant> last_unexplained(const QueueRecord& record, const Progress& progress) {
  RecordedQueue queue(record, record.period);
  PassedOver passed_over(queue);
  queue.add_observer(passed_over);
  queue.play(progress);
  return std::move(passed_over.moments);
}

}  // namespace fairledger::audit
