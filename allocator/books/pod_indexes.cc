#include "allocator/books/pod_indexes.h"

namespace fairledger::internal {

void PodIndexes::add(Job& job) {
  const PodTerms& pod = job.declared.pod_terms();
  if (orders_by_priority_) {
    by_priority[pod.priority].add(job);
  }
  if (orders_in_roles_) {
    queue_in_role(job).add(job);
  }
  if (!pod.group.empty()) {
    groups_[key_of(job)].emplace(job.place, &job);
  }
  if (pod.has_first_claim) {
    claims.emplace(job.place, &job);
  }
}

void PodIndexes::remove(const Job& job) {
  const PodTerms& pod = job.declared.pod_terms();
  if (orders_by_priority_) {
    IndexedQueue& queue = by_priority.at(pod.priority);
    queue.remove(job);
    if (queue.empty()) {
      by_priority.erase(pod.priority);
    }
  }
  if (orders_in_roles_) {
    IndexedQueue& queue = queue_in_role(job);
    queue.remove(job);
    RoleQueues& levels = by_role_and_priority.at(job.declared.role);
    if (queue.empty() && levels.at(pod.priority).erase(job.recipient) != 0 && levels.at(pod.priority).empty()) {
      levels.erase(pod.priority);
    }
    if (levels.empty()) {
      by_role_and_priority.erase(job.declared.role);
    }
  }
  if (!pod.group.empty()) {
    const auto group = groups_.find(key_of(job));
    group->second.erase(job.place);
    if (group->second.empty()) {
      groups_.erase(group);
    }
  }
  if (pod.has_first_claim) {
    claims.erase(job.place);
  }
}

void PodIndexes::note_part_taken(Job& job) {
  if (orders_by_priority_) {
    by_priority.at(job.declared.pod_terms().priority).note_part_taken(job);
  }
  if (orders_in_roles_) {
    queue_in_role(job).note_part_taken(job);
  }
}

void PodIndexes::order_by_priority(const Policy& policy, absl::node_hash_map<JobId, Job>& jobs) {
  if (orders_by_priority_ == policy.goes_by_priority && orders_in_roles_ == policy.has_priority_in_role) {
    return;
  }
  orders_by_priority_ = policy.goes_by_priority;
  orders_in_roles_ = policy.has_priority_in_role;
  by_priority.clear();
  by_role_and_priority.clear();
  for (auto& [id, job] : jobs) {
    if (orders_by_priority_ && job.waiting > 0) {
      by_priority[job.declared.pod_terms().priority].add(job);
    }
    if (orders_in_roles_ && job.waiting > 0) {
      queue_in_role(job).add(job);
    }
  }
}

void PodIndexes::begin_cycle() {
  claimed_agents.clear();
  next_lapse_of_hold = never;
}

const JobQueue* PodIndexes::group_of(const Job& job) const {
  return job.declared.pod == nullptr || job.declared.pod->group.empty() ? nullptr : &groups_.at(key_of(job));
}

}  // namespace fairledger::internal
