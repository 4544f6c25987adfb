#include "allocator/queue/task/node_holds.h"

#include "allocator/queue/groups.h"
#include "allocator/queue/suitability.h"

namespace fairledger::internal {
namespace {

constexpr std::size_t most_holders = 16;

// A task is expected to end until it has run twice as long as its framework's recent tasks.
Instant expected_to_end_until(const Task& task) {
  constexpr Duration least = std::chrono::seconds(10);
  constexpr Duration most = std::chrono::days(7);
  if (task.job == nullptr || task.job->declared.pod_terms().never_ends) {
    return Instant::min();
  }
  return task.started + std::clamp(2 * std::min(task.recipient->framework->longest_run, most), least, most);
}

}  // namespace

NodeHolds::~NodeHolds() {
  for (const auto& [rank, resources] : held_) {
    books_.cluster.release(books_.cluster.at_rank(rank), resources);
  }
}

bool NodeHolds::is_open_to(const ShareLeaf& leaf) const {
  return books_.policy.holds_nodes && served_.size() < most_holders && !served_.contains(&leaf) &&
         dominant_share(leaf.node->held, books_.cluster.size()) < books_.tree.fair_share(leaf);
}

bool NodeHolds::has_room_for(const Job& job) const {
  return like_tasks_together(books_, job) == 1 && std::ranges::any_of(held_, [&](const auto& held) {
           const Agent& agent = books_.cluster.at_rank(held.first);
           return Suitability(books_, job).allows_now(agent) && (agent.free + held.second).covers(job.shape);
         });
}

const NodeHolds::Outlook& NodeHolds::outlook_of(const Agent& agent) {
  const auto [place, is_new] = outlooks_.try_emplace(agent.rank);
  if (Outlook& outlook = place->second; is_new) {
    for (const Task* task : agent.tasks) {
      if (const Instant until = expected_to_end_until(*task); until <= books_.now) {
        outlook.staying += task->held.by_name();
      } else {
        outlook.next_change = std::min(outlook.next_change, until);
      }
    }
  }
  return place->second;
}

const Agent* NodeHolds::nearest_agent(const Job& job, const Wanted& wanted) {
  const Suitability suitability(books_, job);
  const auto need_on = [&](const Agent& agent) {
    return wanted.contains(agent.rank) ? wanted.at(agent.rank) + job.shape : job.shape;
  };
  std::vector<std::pair<Fraction, std::size_t>> candidates;  // the part of the job that is missing, and the rank
  for (const auto& [id, agent] : books_.cluster.agents()) {
    if (!agent->draining && !held_.contains(agent->rank) && agent->size.covers(job.shape) &&
        suitability.allows_now(*agent) && (suitability.most_on_each() > 1 || !wanted.contains(agent->rank))) {
      candidates.emplace_back(dominant_share(need_on(*agent) - agent->free.by_name(), job.shape), agent->rank);
    }
  }
  std::ranges::make_heap(candidates, std::greater());
  for (; !candidates.empty(); candidates.pop_back()) {
    std::ranges::pop_heap(candidates, std::greater());
    const Agent& agent = books_.cluster.at_rank(candidates.back().second);
    if ((agent.size - outlook_of(agent).staying).covers(need_on(agent))) {
      return &agent;
    }
  }
  return nullptr;
}

std::optional<NodeHolds::Wanted> NodeHolds::agents_for(Job& job) {
  constexpr TaskCount most_tasks = 256;
  const std::vector<Job*> members = members_with(books_, job);
  if (std::max<TaskCount>(std::ssize(members), job.next_tasks()) > most_tasks || job.shape.empty()) {
    return std::nullopt;
  }
  Wanted wanted;
  for (const Job* member : members) {
    for (TaskCount count = member->next_tasks(); count > 0; --count) {
      const Agent* const agent = member->shape.empty() ? nullptr : nearest_agent(*member, wanted);
      if (agent == nullptr) {
        return std::nullopt;
      }
      wanted[agent->rank] += member->shape;
    }
  }
  return wanted;
}

bool NodeHolds::hold_for_job_before(const Job* next, IndexedQueue& queue, const ShareLeaf& leaf) {
  using enum IndexedQueue::Trial;
  const QueuePlace end = next == nullptr ? QueuePlace{never} : next->place;
  const QueuePlace from = std::exchange(searched_[&queue], end);
  Job* const first = queue.oldest_that({.from = from, .resumes = true}, Duration::min, [&](Job& job) {
    if (job.place >= end || admission_.deserves_reservation(job)) {
      return passes;
    }
    return job.offered > 0 || books_.pods.group_of(job) != nullptr ? fails_alone : fails;
  });
  if (first == nullptr || first->place >= end) {
    return false;
  }
  served_.insert(&leaf);
  const Wanted wanted = agents_for(*first).value_or(Wanted());
  for (const auto& [rank, need] : wanted) {
    Agent& agent = books_.cluster.at_rank(rank);
    books_.cluster.hold(agent, held_[rank] = min(need, agent.free));
    books_.pods.next_lapse_of_hold = std::min(books_.pods.next_lapse_of_hold, outlook_of(agent).next_change);
  }
  admission_.recount();
  return !wanted.empty();
}

}  // namespace fairledger::internal
