#include "replay/waits/wait_tally.h"

#include "replay/waits/shortages.h"
#include "replay/waits/summaries.h"

namespace fairledger::audit {
namespace {

class WaitTally : public QueueObserver {
 public:
  WaitTally(RecordedQueue& queue, const WaitQuestion& question, Waits& waits)
      : queue_(queue), question_(question), shortages_(queue.site(), question), waits_(waits) {
    const QueueRecord& record = queue.record();
    waits_ = {.period = record.period, .times = times_through(record.period, 120)};
    waits_.steps.resize(waits_.times.size() - 1);
    for (JobIndex index = 0; index < record.size(); ++index) {
      record.for_each_wait(index, [&](const Wait& wait) {
        if (is_subject(wait)) {
          add(wait, {Period{wait.submit, wait.period.from}.clipped_to(record.period),
                     {WaitReason::not_eligible, why_not_eligible(*wait.job->spec)}});
        }
      });
    }
  }

  void note_wait(const WaitingClass& jobs, WaitId id, const Wait& wait, int sign) final {
    if (wait.period.empty() || !is_subject(wait)) {
      return;
    }
    Subjects& subjects = subjects_[&jobs];
    if (sign > 0) {
      subjects.spans[id] = {{queue_.now()}, subjects.common.value_or(Waits::Why())};
      return;
    }
    if (wait.span != nullptr) {
      const auto is_barred = [&](const WaitingClass::InPartition& each) {
        return (each.refusal && each.refusal.rule != site::Rule::size) ||
               Reasons(queue_, never).is_at_a_limit(jobs, each);
      };
      waits_.started_past_limits += std::ranges::all_of(jobs.partitions, is_barred) ? 1U : 0U;
    }
    close(wait, subjects.spans.at(id));
    subjects.spans.erase(id);
    if (subjects.spans.empty()) {
      subjects_.erase(&jobs);
    }
  }

  void note_run(const RecordedRun& run, int sign) final { shortages_.note(run, sign); }

  Instant pass(const Period& stretch) final {
    Reasons reasons(queue_, stretch.to);
    std::vector<Shortages::Waiting> without_room;
    for (auto& [jobs, subjects] : subjects_) {
      review(*jobs, subjects, reasons);
      if (question_.with_holders && reasons.common_reason(*jobs) == WaitReason::resources) {
        without_room.push_back({jobs->partition, jobs->nodes, &reasons.nearest(*jobs), reasons.open_nodes(*jobs),
                                std::ssize(subjects.spans)});
      }
    }
    if (!without_room.empty()) {
      shortages_.add(without_room, reasons.until() - stretch.from);
    }
    return reasons.until();
  }

  void finish() final {
    constexpr std::size_t most_details = 20;
    constexpr std::size_t most_jobs = 10;
    for (auto& [jobs, subjects] : subjects_) {
      std::ranges::for_each(subjects.spans,
                            [&, jobs = jobs](auto& entry) { close(jobs->waits.at(entry.first), entry.second); });
    }
    waits_.jobs = by_job_.size();
    waits_.details.assign(details_.begin(), details_.end());
    keep_largest(waits_.details, most_details, [](const auto& detail) { return detail.second; });
    for (const auto& [key, wait] : by_job_) {
      const JobRow& job = queue_.record().job(key.first);
      waits_.longest.push_back({job.shown_id(), job.spec->user, key.second, wait});
    }
    keep_largest(waits_.longest, most_jobs, [](const Waits::Job& job) { return job.wait.total(); });
    shortages_.finish(waits_);
    join_spans();
  }

 private:
  // The jobs in question of one class. Each has an open span, from when its reason last changed.
  struct Subjects {
    std::map<WaitId, Waits::Span> spans;
    std::optional<Waits::Why> common;  // if all spans are known to have it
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

  bool is_subject(const Wait& wait) const { return wait.is_of_whole_job && question_.is_about(wait); }

  void add(const Wait& wait, const Waits::Span& span) {
    const auto& [period, why] = span;
    if (period.empty()) {
      return;
    }
    by_job_[{wait.index, wait.submit}][why.reason] += period.length();
    waits_.wait[why.reason] += period.length();
    if (!why.detail.empty()) {
      details_[why] += period.length();
    }
    if (question_.with_spans) {
      waits_.spans.push_back(span);
    }
    const std::vector<Instant>& times = waits_.times;
    for (auto step = static_cast<std::size_t>(std::ranges::upper_bound(times, period.from) - times.begin()) - 1;
         step < waits_.steps.size() && times[step] < period.to; ++step) {
      waits_.steps[step][why.reason] += period.clipped_to({times[step], times[step + 1]}).length();
    }
  }

  void close(const Wait& wait, Waits::Span& span) {
    span.period.to = queue_.now();
    add(wait, span);
    span.period.from = queue_.now();
  }

  void review(const WaitingClass& jobs, Subjects& subjects, Reasons& reasons) {
    const Waits::Why common = reasons.common_why(jobs);
    if (subjects.common == common) {
      return;
    }
    const bool fits = common.reason == WaitReason::unexplained;
    subjects.common = fits ? std::nullopt : std::optional(common);
    for (auto& [id, span] : subjects.spans) {
      const Wait& wait = jobs.waits.at(id);
      Waits::Why why = common;
      if (const Wait* const ahead = fits ? reasons.job_ahead(jobs, id) : nullptr) {
        const RoleId& role = ahead->job->spec->declared.role;
        why = {WaitReason::priority, fmt::format("job {} of role {}", quote(ahead->job->shown_id()), quote(role)),
               role};
      } else if (fits) {
        why.detail = wait.job->spec->cause.text();
      }
      if (why != span.why) {
        close(wait, span);
        span.why = std::move(why);
      }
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
  absl::flat_hash_map<const WaitingClass*, Subjects> subjects_;
  std::map<std::pair<JobIndex, Instant>, WaitByReason> by_job_;  // and by the submit time of each of its runs
  std::map<Waits::Why, Duration> details_;
  Waits& waits_;
};

struct PassedOver : QueueObserver {
  explicit PassedOver(RecordedQueue& queue) : queue(queue) {}

  Instant pass(const Period& stretch) final {
    Reasons reasons(queue, stretch.to);
    // A guess at another scheduler's order would not hold the job back in a replay.
    const bool is_order_modelled = queue.site().is_slurms() || !queue.record().is_observed;
    std::vector<JobIndex> passed_over;
    for (const auto& [oldest, jobs] : queue.waiting()) {
      const bool fits = jobs->are_whole_jobs && reasons.common_reason(*jobs) == WaitReason::unexplained;
      for (auto wait = jobs->waits.begin(); fits && wait != jobs->waits.end(); ++wait) {
        if (!is_order_modelled || reasons.job_ahead(*jobs, wait->first) == nullptr) {
          passed_over.push_back(wait->second.index);
        }
      }
    }
    std::ranges::for_each(passed_over, [&](JobIndex job) { moments[job] = reasons.until(); });
    return reasons.until();
  }

  RecordedQueue& queue;
  std::map<JobIndex, Instant> moments;
};

}  // namespace

std::unique_ptr<QueueObserver> wait_tally(RecordedQueue& queue, const WaitQuestion& question, Waits& waits) {
  return std::make_unique<WaitTally>(queue, question, waits);
}

Waits waits_in(const QueueRecord& record, const WaitQuestion& question, const Progress& progress) {
  Waits waits{record.period};
  if (!record.period.empty()) {
    RecordedQueue queue(record);
    WaitTally tally(queue, question, waits);
    queue.add_observer(tally);
    queue.play(record.period.to, progress);
  }
  return waits;
}

std::map<JobIndex, Instant> last_unexplained(const QueueRecord& record, const Progress& progress) {
  RecordedQueue queue(record);
  PassedOver passed_over(queue);
  queue.add_observer(passed_over);
  queue.play(record.period.to, progress);
  return std::move(passed_over.moments);
}

}  // namespace fairledger::audit
