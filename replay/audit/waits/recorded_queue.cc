#include "replay/audit/waits/recorded_queue.h"

#include <algorithm>

namespace fairledger::audit {
namespace {

// sacct's Reason stands in for a limit that the rules lack, or that they do not model.
bool is_beyond_the_rules(std::string_view reason, const slurm::Terms& terms) {
  const auto has = [&](std::string_view word) { return reason.find(word) != std::string_view::npos; };
  if (reason.starts_with("Partition")) {
    return !terms.partition->nodes;
  }
  if (reason.starts_with("JobArray") || (has("Grp") && (has("Wall") || (has("Minutes") && !has("RunMinutes"))))) {
    return true;
  }
  const auto is_of_its_sort = [&](const slurm::AppliedLimit& limit) {
    return limit.holder.starts_with("QOS ") != reason.starts_with("Assoc");
  };
  return std::ranges::none_of(terms.on_running_work, is_of_its_sort) &&
         std::ranges::none_of(terms.on_each_job, is_of_its_sort);
}

}  // namespace

RecordedQueue::RecordedQueue(const QueueRecord& record)
    : record_(record), now_(record.period.from), nodes_(record), rules_(record.past) {}

Rank RecordedQueue::rank_of(const LikeJobs& likes, JobIndex job) {
  return rules_.rank_of(likes.standing, job, record_.jobs[job].wait.from, now_);
}

bool RecordedQueue::is_surely_ahead(JobIndex first, JobIndex second) {
  const Rank one = rank_of(likes_of(first), first);
  const Rank other = rank_of(likes_of(second), second);
  return one < other && (one.standing != other.standing ||
                         rules_.is_surely_ahead(likes_of(first).standing, record_.jobs[first],
                                                likes_of(second).standing, record_.jobs[second], now_));
}

RecordedQueue::Key RecordedQueue::key_of(const RecordedJob& job) {
  const JobSubmitted& declared = job.declared;
  return {job.tenant(),
          declared.partition,
          declared.qos,
          declared.reservation,
          names_a_limit(job.reason.text()) ? job.reason : Name(),
          declared.resources,
          job.asked,
          declared.gang ? declared.tasks : 1,
          declared.nodes,
          declared.time_limit.value_or(Duration()).count(),
          job.part == RecordedJob::Part::job,
          declared.pod_terms().wishes.text()};
}

std::vector<RecordedQueue::Change> RecordedQueue::changes() const {
  const Instant from = record_.period.from;
  std::vector<Change> changes;
  changes.reserve(3 * record_.jobs.size());
  for (JobIndex index = 0; index < record_.jobs.size(); ++index) {
    const RecordedJob& job = record_.jobs[index];
    const bool runs = !job.run.empty() && job.run.to > from;
    const bool waits = !job.wait.empty() && job.wait.to > from;
    if (waits || (runs && listener_.starts && job.run.from >= from)) {
      changes.push_back({std::max(job.wait.from, from), Step::arrives, index});
    }
    if (runs) {
      changes.push_back({std::max(job.run.from, from), Step::starts, index});
      changes.push_back({job.run.to, Step::ends, index});
    } else if (waits) {
      changes.push_back({job.wait.to, Step::is_withdrawn, index});
    }
  }
  std::ranges::sort(changes, {}, [](const Change& change) { return std::tuple(change.time, change.step, change.job); });
  return changes;
}

Instant RecordedQueue::next_config_change() const {
  const auto time_of = [](const auto& all, std::size_t next) { return next < all.size() ? all[next].time : never; };
  return std::min({time_of(record_.config_changes, next_event_), time_of(record_.sightings, next_sighting_),
                   next_reservation_edge_});
}

void RecordedQueue::find_reservations() {
  reservations_.clear();
  out_ = nodes_.draining();
  next_reservation_edge_ = never;
  for (const slurm::Reservation& reservation : rules_.rules().reservations) {
    if (reservation.to > now_) {
      const Reserved& reserved = reservations_.emplace_back(Reserved{&reservation, nodes_.named(reservation.nodes)});
      const bool has_begun = reservation.from <= now_;
      out_ |= has_begun ? reserved.nodes : nodes_.none();
      next_reservation_edge_ = std::min(next_reservation_edge_, has_begun ? reservation.to : reservation.from);
    }
  }
  has_outages_ = !out_.empty() || !reservations_.empty();
}

void RecordedQueue::reconfigure() {
  std::vector<JobIndex> waiting;
  std::ranges::transform(likes_of_job_, std::back_inserter(waiting), [](const auto& entry) { return entry.first; });
  std::ranges::sort(waiting);
  std::ranges::for_each(waiting, [&](JobIndex job) { dequeue(job); });
  bool has_new_policy = next_reservation_edge_ == Instant::min();
  for (; next_event_ < record_.config_changes.size() && record_.config_changes[next_event_].time <= now_;
       ++next_event_) {
    const Event& event = record_.config_changes[next_event_].event;
    nodes_.follow(event);
    if (std::holds_alternative<PolicyChanged>(event)) {
      config_.follow(event);
      has_new_policy = true;
    }
  }
  for (; next_sighting_ < record_.sightings.size() && record_.sightings[next_sighting_].time <= now_;
       ++next_sighting_) {
    nodes_.add_to_partition(record_.sightings[next_sighting_].partition, record_.sightings[next_sighting_].node);
  }
  if (has_new_policy) {
    rules_.set_policy(config_.policy(), nodes_, now_);
  }
  nodes_.settle(rules_.rules());
  find_reservations();
  if (listener_.reconfigured) {
    listener_.reconfigured();
  }
  std::ranges::for_each(waiting, [&](JobIndex job) { enqueue(job); });
}

void RecordedQueue::enqueue(JobIndex index) {
  const RecordedJob& job = record_.jobs[index];
  const auto [place, is_new] = likes_.try_emplace(key_of(job));
  LikeJobs& likes = place->second;
  if (is_new) {
    likes.sample = &job;
    likes.partition = job.declared.partition.empty() ? rules_.rules().default_partition : job.declared.partition;
    likes.where = job.wished_nodes.empty() ? likes.partition : job.wished_nodes;
    likes.need = nodes_.need_of(job.declared, likes.partition);
    likes.standing = rules_.standing_of(job.declared, likes.need, nodes_, now_);
    likes.refusal = rules_.refusal_of(likes.standing);
    if (likes.refusal.empty() && names_a_limit(job.reason.text()) &&
        is_beyond_the_rules(job.reason.text(), *likes.standing.terms)) {
      likes.refusal = job.reason.text();
    }
  } else {
    by_age_.erase(*likes.jobs.begin());
  }
  likes.jobs.insert(index);
  by_age_[*likes.jobs.begin()] = &likes;
  likes_of_job_[index] = &likes;
  if (listener_.waits) {
    listener_.waits(likes, index, +1);
  }
}

void RecordedQueue::dequeue(JobIndex index) {
  const auto found = likes_of_job_.extract(index);
  if (!found) {
    return;
  }
  LikeJobs& likes = *found.mapped();
  by_age_.erase(*likes.jobs.begin());
  likes.jobs.erase(index);
  if (listener_.waits) {
    listener_.waits(likes, index, -1);
  }
  if (likes.jobs.empty()) {
    likes_.erase(key_of(*likes.sample));
  } else {
    by_age_[*likes.jobs.begin()] = &likes;
  }
}

// Of jobs that start together, those on one node are placed first, since the record says just where they are.
void RecordedQueue::start_all(std::vector<JobIndex>& jobs) {
  const auto rank = [&](JobIndex job) {
    return likes_of_job_.contains(job) ? rank_of(likes_of(job), job) : Rank{.priority = INT64_MAX, .job = job};
  };
  if (listener_.starts) {
    std::ranges::sort(jobs, std::less(), rank);
  } else if (jobs.size() > 1) {
    std::ranges::stable_partition(jobs, [&](JobIndex job) { return record_.jobs[job].declared.nodes == 1; });
  }
  for (const JobIndex job : jobs) {
    if (listener_.starts && likes_of_job_.contains(job)) {
      listener_.starts(job);
    }
    dequeue(job);
    const RecordedNodes::Run& run = nodes_.start(job, record_.jobs[job]);
    rules_.count(run, nodes_, +1, now_);
    if (listener_.runs) {
      listener_.runs(run, +1);
    }
  }
  jobs.clear();
}

void RecordedQueue::end_run(JobIndex index) {
  const RecordedNodes::Run& run = nodes_.runs().at(index);
  rules_.count(run, nodes_, -1, now_);
  if (listener_.runs) {
    listener_.runs(run, -1);
  }
  nodes_.end(index);
}

void RecordedQueue::play(Listener listener, Instant end, const Progress& progress) {
  listener_ = std::move(listener);
  const std::vector<Change> all = changes();
  std::vector<JobIndex> starting;
  for (std::size_t done = 0; now_ < end;) {
    if (next_config_change() <= now_) {
      reconfigure();
    }
    for (; done < all.size() && all[done].time <= now_; ++done) {
      switch (const auto& [time, step, job] = all[done]; step) {
        case Step::ends:
          end_run(job);
          break;
        case Step::is_withdrawn:
          dequeue(job);
          break;
        case Step::arrives:
          enqueue(job);
          break;
        case Step::starts:
          starting.push_back(job);
      }
      if (progress && done % 4096 == 0) {
        progress(static_cast<double>(done) / static_cast<double>(all.size()));
      }
    }
    start_all(starting);
    const Period stretch{now_, std::min({done < all.size() ? all[done].time : never, next_config_change(), end})};
    const Instant reached = listener_.passes ? listener_.passes(stretch) : stretch.to;
    expect(reached > now_ && reached <= stretch.to, "time goes on");
    now_ = reached;
  }
}

}  // namespace fairledger::audit
