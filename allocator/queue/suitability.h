#pragma once

#include "allocator/books/books.h"

namespace fairledger::internal {

// Which agents one job may go on, apart from their room. It lasts for one cycle.
class Suitability {
 public:
  Suitability(const Books& books, const Job& job)
      : books_(books),
        job_(job),
        has_ports_(job.declared.pod != nullptr && job.declared.pod->wishes.has_ports()),
        admitted_(books.cluster.has_traits() ? &books.pods.admitted_by(job.declared.pod_terms().wishes) : nullptr) {}

  bool takes_any_agent() const { return admitted_ == nullptr && !has_ports_; }
  // Of jobs like this one, however large the agent.
  TaskCount most_on(const Agent& agent) const {
    return admitted_ == nullptr || is_admitted(agent) ? most_on_each() : 0;
  }
  TaskCount most_on_each() const { return has_ports_ ? 1 : max_tasks_of_a_job; }
  // Also with what is on the agent now, and with the first claims of others.
  bool allows_now(const Agent& agent) const {
    return most_on(agent) > 0 && (!has_ports_ || has_free_ports(agent)) && !is_claimed(agent);
  }
  bool has_free_ports(const Agent& agent) const;
  // The rank of the next agent after this one that is not known to be against its wishes.
  std::size_t next_after(const Agent& agent) const;
  // As Cluster::shapes(), of the agents that its wishes admit. This one may be called between cycles.
  const std::map<Resources, std::int64_t>& shapes() const;

 private:
  bool is_admitted(const Agent& agent) const;
  bool is_claimed(const Agent& agent) const {
    const std::vector<bool>& claimed = books_.pods.claimed_agents;
    return !claimed.empty() && claimed[agent.rank] && !job_.declared.pod_terms().has_first_claim;
  }

  const Books& books_;
  const Job& job_;
  bool has_ports_;
  PodIndexes::Admitted* admitted_;  // null if no agent has traits
};

}  // namespace fairledger::internal
