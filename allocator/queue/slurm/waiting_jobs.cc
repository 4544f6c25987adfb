#include "allocator/queue/slurm/waiting_jobs.h"

namespace fairledger::slurm {

bool operator<(const Turn& a, const Turn& b) {
  return a.job == b.job && a.rank.standing() == b.rank.standing() && a.rank.priority == b.rank.priority
             ? a.jobs->partition < b.jobs->partition
             : a.rank < b.rank;
}

void WaitingJobs::evaluate(ClassQueue& jobs) {
  site_.evaluate(jobs, books_.now);
  jobs.forecasts = {};
  jobs.partition_queue = &partitions_[jobs.terms->partition_name];
  startable_classes_ += jobs.refusal ? 0 : 1;
}

// After a change of nodes or rules each job stays in its class, and the classes are evaluated again.
void WaitingJobs::follow_site() {
  if (std::exchange(site_version_, site_.version()) != site_.version()) {
    unlist_all();
    startable_classes_ = 0;
    std::ranges::for_each(classes_, [&](auto& entry) { evaluate(entry.second); });
  }
}

void WaitingJobs::add(internal::Job& job) {
  follow_site();
  for (const Name& partition : site_.rules().partitions_of(job.declared)) {
    const auto [place, is_new] =
        classes_.try_emplace(site::class_key_of(job.declared, job.user, partition, job.waiting));
    ClassQueue& jobs = place->second;
    if (is_new) {
      jobs = {{job.declared, job.user, partition, job.waiting}, place->first};
      evaluate(jobs);
    }
    jobs.by_age.emplace(job.place, &job);
    classes_of_job_[&job].push_back(&jobs);
    if (&jobs.oldest() == &job) {
      unlisted_.insert(&jobs);
    }
  }
}

void WaitingJobs::remove(internal::Job& job) {
  const auto found = classes_of_job_.extract(&job);
  for (ClassQueue* jobs : found ? found.mapped() : absl::InlinedVector<ClassQueue*, 1>()) {
    jobs->by_age.erase(job.place);
    if (jobs->listed && jobs->listed->job == &job) {
      jobs->partition_queue->first_turns.erase(*std::exchange(jobs->listed, std::nullopt));
      unlisted_.insert(jobs);
    }
    if (jobs->by_age.empty()) {
      startable_classes_ -= jobs->refusal ? 0 : 1;
      unlisted_.erase(jobs);
      classes_.erase(classes_.find(jobs->key));
    }
  }
}

void WaitingJobs::review(internal::Job& job) {
  if (job.waiting == 0) {
    remove(job);
    partly_started_.erase(&job);
  } else if (job.declared.gang) {
    remove(job);
    partly_started_.insert(&job);
  }
}

const absl::InlinedVector<ClassQueue*, 1>& WaitingJobs::classes_of(internal::Job& job) {
  follow_site();
  if (partly_started_.erase(&job) != 0) {
    add(job);
  }
  return classes_of_job_.at(&job);
}

bool WaitingJobs::any_can_start() {
  follow_site();
  return startable_classes_ > 0 || !partly_started_.empty();
}

Turn WaitingJobs::turn_of(internal::Job& job, ClassQueue& jobs) const {
  return {site_.rank_of(jobs, job.place.submitted, job.place.serial, books_.now), &job, &jobs};
}

void WaitingJobs::unlist_all() {
  std::ranges::for_each(partitions_, [](auto& entry) { entry.second.first_turns.clear(); });
  for (auto& [key, jobs] : classes_) {
    jobs.listed.reset();
    unlisted_.insert(&jobs);
  }
}

void WaitingJobs::bring_up_to_date() {
  follow_site();
  for (internal::Job* job : std::exchange(partly_started_, {})) {
    add(*job);
  }
  const site::PrioritySettings& settings = site_.rules().priority;
  if (const std::uint64_t version = site_.update_order(books_.now);
      std::exchange(order_version_, version) != version && (settings.fairshare > 0 || settings.age > 0)) {
    unlist_all();
  }
  for (ClassQueue* jobs : unlisted_) {
    if (jobs->listed) {
      jobs->partition_queue->first_turns.erase(*jobs->listed);
    }
    if (!jobs->refusal) {
      jobs->partition_queue->first_turns.insert(jobs->listed.emplace(turn_of(jobs->oldest(), *jobs)));
    }
  }
  unlisted_.clear();
}

Walk::Walk(WaitingJobs& waiting, bool is_thorough) : waiting_(waiting), is_thorough_(is_thorough) {
  for (const auto& [name, partition] : waiting.partitions()) {
    if (!partition.first_turns.empty()) {
      cursors_.push({*partition.first_turns.begin(), partition.first_turns.begin()});
    }
  }
  if (is_thorough) {
    for (auto& [key, jobs] : waiting.classes()) {
      if (!jobs.listed) {
        cursors_.push({waiting.turn_of(jobs.oldest(), jobs)});
      }
    }
  }
}

std::optional<Turn> Walk::next() {
  if (is_thorough_ && last_) {
    go_on_with(Turn(*last_));
  }
  while (!cursors_.empty()) {
    const Cursor cursor = cursors_.top();
    cursors_.pop();
    const PartitionQueue& partition = *cursor.turn.jobs->partition_queue;
    if (!left_.empty() && left_.contains(&partition)) {
      continue;
    }
    if (cursor.among_firsts) {
      if (const auto following = std::next(*cursor.among_firsts); following != partition.first_turns.end()) {
        cursors_.push({*following, following});
      }
    }
    last_ = cursor.turn;
    return last_;
  }
  return std::nullopt;
}

void Walk::go_on_with(const Turn& turn) {
  last_.reset();
  if (const auto following = turn.jobs->by_age.upper_bound(turn.job->place); following != turn.jobs->by_age.end()) {
    cursors_.push({waiting_.turn_of(*following->second, *turn.jobs)});
  }
}

void Walk::leave(const PartitionQueue& partition) {
  if (!is_thorough_) {
    left_.insert(&partition);
  }
}

}  // namespace fairledger::slurm
