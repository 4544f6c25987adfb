#include "allocator/queue/slurm/waiting.h"

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"

namespace fairledger::slurm {
namespace {

Shape shape_of(const JobSubmitted& job, TaskCount waiting) {
  const TaskCount tasks = job.gang ? waiting : 1;
  const TaskCount nodes = waiting == job.tasks ? std::min(job.nodes, tasks) : 0;
  return {job.resources.by_name(), tasks, tasks == 1 ? 1 : nodes};
}

}  // namespace

WaitingJobs::WaitingJobs(internal::Books& books, const Rules& rules, DecayedUsage& usage, Nodes& nodes, Limits& limits)
    : books_(books), rules_(rules), usage_(usage), nodes_(nodes), limits_(limits), fair_shares_(rules, usage) {
  for (auto& [id, job] : books.jobs) {
    if (job.waiting > 0) {
      add(job);
    }
  }
}

PartitionQueue& WaitingJobs::partition_of(const Terms& terms) {
  const auto [place, is_new] = partitions_.try_emplace(terms.partition_name);
  PartitionQueue& partition = place->second;
  if (is_new) {
    partition.nodes = terms.partition->nodes ? nodes_.named(*terms.partition->nodes) : nodes_.all();
    partition.nodes.for_each([&](NodeIndex node) { partition.total += nodes_.agent(node).size; });
    partition.total.set(nodes_kind(), Amount::units(partition.nodes.size()));
  }
  return partition;
}

JobClass WaitingJobs::make_class(const JobSubmitted& job, const UserId& user, Shape shape) {
  const Terms& terms = limits_.terms_of(job, user);
  JobClass likes{
      .terms = &terms,
      .partition = &partition_of(terms),
      .reservation = job.reservation,
      .request = request_of(rules_, terms, shape.of_task, shape.tasks, shape.nodes, rules_.time_limit_of(job)),
      .usage_place = usage_.place_of(job.role, user, terms.partition_name, books_.now)};
  likes.nodes = likes.partition->nodes;
  if (books_.cluster.has_traits()) {
    likes.partition->nodes.for_each(
        [&](NodeIndex node) { likes.nodes.set(node, job.pod_terms().wishes.admit(nodes_.agent(node).traits)); });
  }
  const auto fits_when_empty = [&] {
    likes.need = nodes_.need_for(shape.on_each_node());
    return suffices(shape, likes.need->large_enough & likes.nodes,
                    [&](NodeIndex node) -> const Resources& { return nodes_.agent(node).total; });
  };
  bool fits = fits_when_empty();
  if (!fits && shape.nodes > 1 && likes.partition->nodes.size() >= shape.nodes) {
    shape.nodes = 0;  // its nodes were of different sizes
    fits = fits_when_empty();
  }
  shape.prefers_least_loaded = rules_.prefers_least_loaded || terms.partition->prefers_least_loaded;
  likes.shape = std::move(shape);
  likes.refusal = Limits::refusal_of(terms, likes.request);
  if (likes.refusal.empty() && !fits) {
    likes.refusal = terms.partition_name.empty()
                        ? "the cluster is too small"
                        : fmt::format("partition {} lacks the nodes", terms.partition_name.text());
  }
  const ClusterSize cluster{static_cast<std::int64_t>(nodes_.size()), books_.cluster.size()[Kind::cpus()]};
  likes.fixed = fixed_points(rules_.priority, terms, likes.request, cluster, likes.partition->total);
  return likes;
}

void WaitingJobs::add(internal::Job& job) {
  const JobSubmitted& declared = job.declared;
  Shape shape = shape_of(declared, job.waiting);
  const bool starts_whole = shape.tasks == declared.tasks;
  const PodTerms& pod = declared.pod_terms();
  JobClass::Key key(&limits_.terms_of(declared, job.user), declared.framework, declared.reservation, shape.of_task,
                    shape.tasks, shape.nodes, starts_whole, rules_.time_limit_of(declared).count(), pod.wishes.text(),
                    pod.group, pod.has_first_claim);
  const auto [place, is_new] = classes_.try_emplace(key);
  JobClass& likes = place->second;
  if (is_new) {
    likes = make_class(declared, job.user, std::move(shape));
    likes.key = std::move(key);
    likes.starts_whole = starts_whole;
    startable_classes_ += likes.refusal.empty() ? 1 : 0;
  }
  likes.jobs.emplace(job.place, &job);
  class_of_job_[&job] = &likes;
  if (likes.jobs.begin()->second == &job) {
    unlisted_.insert(&likes);
  }
}

void WaitingJobs::remove(internal::Job& job) {
  const auto found = class_of_job_.extract(&job);
  if (!found) {
    return;
  }
  JobClass& likes = *found.mapped();
  likes.jobs.erase(job.place);
  if (likes.listed && likes.listed->job == &job) {
    likes.partition->first_turns.erase(*std::exchange(likes.listed, std::nullopt));
    unlisted_.insert(&likes);
  }
  if (likes.jobs.empty()) {
    startable_classes_ -= likes.refusal.empty() ? 1 : 0;
    unlisted_.erase(&likes);
    classes_.erase(classes_.find(likes.key));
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

JobClass& WaitingJobs::class_of(internal::Job& job) {
  if (partly_started_.erase(&job) != 0) {
    add(job);
  }
  return *class_of_job_.at(&job);
}

Turn WaitingJobs::turn_of(internal::Job& job, JobClass& likes) const {
  const PrioritySettings& settings = rules_.priority;
  const Points sum = likes.fixed.sum() + fair_share_points(settings, fair_shares_.factor_of(likes.usage_place)) +
                     age_points(settings, job.place.submitted, books_.now);
  return {rules_.preempt_by == Rules::PreemptBy::qos ? likes.terms->qos->preemption_depth : 0,
          !likes.reservation.empty(),
          likes.terms->partition->tier,
          priority_from(sum),
          job.place,
          &job,
          &likes};
}

void WaitingJobs::list(JobClass& likes) {
  if (!likes.refusal.empty()) {
    return;
  }
  if (likes.listed) {
    likes.partition->first_turns.erase(*likes.listed);
  }
  likes.listed = turn_of(*likes.jobs.begin()->second, likes);
  likes.partition->first_turns.insert(*likes.listed);
}

void WaitingJobs::bring_up_to_date() {
  for (internal::Job* job : std::exchange(partly_started_, {})) {
    add(*job);
  }
  if (fair_shares_.update(books_.now) && (rules_.priority.fairshare > 0 || rules_.priority.age > 0)) {
    for (auto& [name, partition] : partitions_) {
      partition.first_turns.clear();
    }
    for (auto& [key, likes] : classes_) {
      likes.listed.reset();
      list(likes);
    }
  } else {
    std::ranges::for_each(unlisted_, [&](JobClass* likes) { list(*likes); });
  }
  unlisted_.clear();
}

Priority WaitingJobs::priority_of(const JobSubmitted& job, const UserId& user, Instant submitted) {
  const JobClass likes = make_class(job, user, shape_of(job, job.tasks));
  bring_up_to_date();
  return priority_from(likes.fixed, fair_share_points(rules_.priority, fair_shares_.factor_of(likes.usage_place)),
                       age_points(rules_.priority, submitted, books_.now));
}

Walk::Walk(WaitingJobs& waiting, bool is_thorough) : waiting_(waiting), is_thorough_(is_thorough) {
  for (const auto& [name, partition] : waiting.partitions()) {
    if (!partition.first_turns.empty()) {
      cursors_.push({*partition.first_turns.begin(), partition.first_turns.begin()});
    }
  }
  if (is_thorough) {
    for (auto& [key, likes] : waiting.classes()) {
      if (!likes.listed) {
        cursors_.push({waiting.turn_of(*likes.jobs.begin()->second, likes)});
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
    const PartitionQueue& partition = *cursor.turn.likes->partition;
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
  if (const auto following = turn.likes->jobs.upper_bound(turn.place); following != turn.likes->jobs.end()) {
    cursors_.push({waiting_.turn_of(*following->second, *turn.likes)});
  }
}

void Walk::leave(const PartitionQueue& partition) {
  if (!is_thorough_) {
    left_.insert(&partition);
  }
}

}  // namespace fairledger::slurm
