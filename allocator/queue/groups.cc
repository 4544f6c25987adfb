#include "allocator/queue/groups.h"

#include "allocator/queue/suitability.h"
#include "allocator/queue/task_fit.h"

namespace fairledger::internal {
namespace {

constexpr Duration claim_length = std::chrono::minutes(5);

bool are_alike(const Job* one, const Job* other) {
  return one->shape == other->shape && one->declared.pod_terms().constraints == other->declared.pod_terms().constraints;
}

}  // namespace

std::vector<Job*> one_of_each_kind(std::vector<Job*> members) {
  members.erase(std::ranges::unique(members, are_alike).begin(), members.end());
  return members;
}

std::vector<Job*> members_with(const Books& books, Job& job) {
  const JobQueue* const group = books.pods.group_of(job);
  if (group == nullptr) {
    return {&job};
  }
  std::vector<Job*> members;
  std::ranges::transform(*group, std::back_inserter(members), [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(members, std::greater(), [](const Job* member) {
    const Resources& shape = member->shape;
    return std::tuple(shape[Kind::gpus()], member->declared.pod->constraints.has_requirements(), shape[Kind::cpus()],
                      shape[Kind::mem()]);
  });
  return members;
}

TaskCount like_tasks_together(const Books& books, const Job& job) {
  const JobQueue* const group = books.pods.group_of(job);
  return group == nullptr
             ? job.next_tasks()
             : std::ranges::count_if(*group, [&](const auto& entry) { return are_alike(entry.second, &job); });
}

bool leads_its_group(const Books& books, const Job& job) {
  const JobQueue* const group = books.pods.group_of(job);
  return group == nullptr || group->begin()->second == &job;
}

bool group_can_ever_start(Books& books, Job& job) {
  if (books.pods.group_of(job) == nullptr) {
    return can_ever_start(books, job);
  }
  return std::ranges::all_of(one_of_each_kind(members_with(books, job)),
                             [&](Job* member) { return can_ever_start(books, *member); });
}

void GroupTrial::hold(const Job& job, Agent& agent, const Resources& resources) {
  held_.push_back({job.recipient->leaf->quota, &agent, resources});
  books_.pods.on_trial.emplace_back(&agent, &job);
  books_.cluster.hold(agent, resources);
  books_.quota.consume(held_.back().account, resources);
}

GroupTrial::~GroupTrial() {
  books_.pods.on_trial.clear();
  for (const auto& [account, agent, resources] : held_) {
    books_.cluster.release(*agent, resources);
    books_.quota.restore(account, resources);
  }
}

void claim_agents(Books& books, Job& job) {
  if (books.now >= job.place.submitted + claim_length || !group_can_ever_start(books, job)) {
    return;
  }
  for (const Job* member : one_of_each_kind(members_with(books, job))) {
    const Suitability suitability(books, *member);
    for (const auto& [id, agent] : books.cluster.agents()) {
      if (suitability.most_on(*agent) > 0 && agent->size.covers(member->shape)) {
        books.pods.claimed_agents.set(agent->index);
      }
    }
  }
}

Instant next_end_of_claim(const Books& books) {
  const JobQueue& claims = books.pods.claims;
  const auto next =
      claims.empty() ? claims.end() : claims.lower_bound({books.last_cycle_time - claim_length + Duration(1)});
  return next == claims.end() ? never : next->first.submitted + claim_length;
}

}  // namespace fairledger::internal
