#pragma once

#include "allocator/books/books.h"

namespace fairledger::internal {

// Which agents one job may go on, apart from their room. It lasts for one cycle.
class Suitability {
 public:
  Suitability(const Books& books, const Job& job)
      : books_(books),
        job_(job),
        has_ports_(job.declared.pod != nullptr && job.declared.pod->constraints.has_ports()),
        admitted_(books.cluster.has_labels() ? &books.cluster.admitted_by(job.declared.pod_terms().constraints)
                                             : nullptr) {}

  bool takes_any_agent() const { return admitted_ == nullptr && !has_ports_; }
  // Of jobs like this one, however large the agent.
  TaskCount most_on(const Agent& agent) const {
    return admitted_ == nullptr || admitted_->agents.contains(agent.index) ? most_on_each() : 0;
  }
  TaskCount most_on_each() const { return has_ports_ ? 1 : max_tasks_of_a_job; }
  // Also with what is on the agent now, and with the first claims of others.
  bool allows_now(const Agent& agent) const {
    return most_on(agent) > 0 && (!has_ports_ || has_free_ports(agent)) && !is_claimed(agent);
  }
  bool has_free_ports(const Agent& agent) const {
    const auto clashes = [&](const Job* other) {
      return other != nullptr &&
             job_.declared.pod_terms().constraints.shares_a_port_with(other->declared.pod_terms().constraints);
    };
    const auto has_clash = [&](const OpenOffer* offer) { return std::ranges::any_of(offer->jobs, clashes); };
    const auto clashes_here = [&](const auto& trial) { return trial.first == &agent && clashes(trial.second); };
    return !has_ports_ ||
           (std::ranges::none_of(agent.tasks, clashes, &Task::job) && std::ranges::none_of(agent.offers, has_clash) &&
            std::ranges::none_of(books_.pods.on_trial, clashes_here));
  }
  // The rank of the next agent after this one that its constraints admit.
  std::size_t next_after(const Agent& agent) const { return books_.cluster.next_among(admitted_->agents, agent.rank); }
  // As Cluster::shapes(), of the agents that its constraints admit. This one may be called between cycles.
  const std::map<Resources, std::int64_t>& shapes() const {
    return admitted_ == nullptr ? books_.cluster.shapes() : admitted_->shapes;
  }

 private:
  bool is_claimed(const Agent& agent) const {
    return books_.pods.claimed_agents.contains(agent.index) && !job_.declared.pod_terms().has_first_claim;
  }

  const Books& books_;
  const Job& job_;
  bool has_ports_;
  const Cluster::Admitted* admitted_;  // null if no agent has labels
};

}  // namespace fairledger::internal
