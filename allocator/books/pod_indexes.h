#pragma once

#include <absl/container/node_hash_map.h>

#include <map>
#include <vector>

#include "allocator/books/entities.h"

namespace fairledger::internal {

// Further ways to find the waiting jobs that have PodTerms.
class PodIndexes {
 public:
  // When a job begins and ceases to wait.
  void add(Job& job);
  void remove(const Job& job);
  void note_part_taken(Job& job);
  // Keeps all waiting jobs by their priority from now on, as far as the policy needs that.
  void order_by_priority(const Policy& policy, absl::node_hash_map<JobId, Job>& jobs);
  void begin_cycle();

  // The job's own group, with the job. Null if it is in none.
  const JobQueue* group_of(const Job& job) const;

  std::map<std::int32_t, IndexedQueue, std::greater<>> by_priority;
  using RoleQueues = std::map<std::int32_t, std::map<const Recipient*, IndexedQueue>, std::greater<>>;
  std::map<RoleId, RoleQueues> by_role_and_priority;
  JobQueue claims;
  Instant next_lapse_of_hold = never;  // as the last cycle found it

  // Scratch for a cycle.
  site::NodeSet claimed_agents;                               // by index
  std::vector<std::pair<const Agent*, const Job*>> on_trial;  // members of a group that is being placed

 private:
  using GroupKey = std::tuple<FrameworkId, RoleId, Name>;

  static GroupKey key_of(const Job& job) {
    return {job.declared.framework, job.declared.role, job.declared.pod->group};
  }

  IndexedQueue& queue_in_role(const Job& job) {
    return by_role_and_priority[job.declared.role][job.declared.pod_terms().priority][job.recipient];
  }

  bool orders_by_priority_ = false;
  bool orders_in_roles_ = false;
  absl::node_hash_map<GroupKey, JobQueue> groups_;
};

}  // namespace fairledger::internal
