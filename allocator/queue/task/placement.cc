#include "allocator/queue/task/placement.h"

#include <numeric>

namespace fairledger::internal {

FirstFit::FirstFit(const Books& books, const Drafts& drafts, const Job& job, const TaskFit& fit, Ceiling allowance,
                   const Reservation* reservation)
    : books_(books),
      drafts_(drafts),
      recipient_(*job.recipient),
      fit_(fit),
      suitability_(books, job),
      reservation_(reservation),
      missing_(job.next_tasks()),
      allowance_(std::move(allowance)),
      agents_left_(drafts.agents_left(*recipient_.framework)),
      surplus_(reservation == nullptr ? 0 : reservation->surplus()) {}

bool FirstFit::place(std::size_t& first_agent, Placement& placement) {
  const auto having = fit_.shape()[Kind::cpus()].is_zero() ? Cluster::Having::anything : Cluster::Having::cpus;
  placement.clear();
  if (missing_ > agents_left_ && missing_ > 1) {
    for (Agent* agent : roomiest_first(having)) {
      fill(*agent, placement);
    }
    return missing_ == 0;
  }
  for (std::size_t position = first_agent; missing_ > 0; ++position) {
    Agent* const agent = books_.cluster.next(having, position);
    if (agent == nullptr) {
      return false;
    }
    if (placement.empty()) {
      first_agent = position;
    }
    if (suitability_.most_on(*agent) > 0) {
      fill(*agent, placement);
    } else if (!books_.cluster.is_shuffled()) {
      position = suitability_.next_after(*agent) - 1;
    }
  }
  return true;
}

// For a gang that `offers.max_per_cycle` lets have only a few agents.
std::vector<Agent*> FirstFit::roomiest_first(Cluster::Having having) const {
  std::vector<Agent*> agents;
  books_.cluster.for_each(having, [&](Agent& agent) { agents.push_back(&agent); });
  std::ranges::stable_sort(agents, std::greater(), [&](const Agent* agent) { return fit_.slots(agent->free); });
  return agents;
}

TaskCount FirstFit::reserved_slots_lost(const Agent& agent, TaskCount count) const {
  if (reservation_ == nullptr || count == 0) {
    return 0;
  }
  return reservation_->cost(agent, fit_.take(agent.free, allowance_, count));
}

TaskCount FirstFit::most_beside_reservation(const Agent& agent, TaskCount too_many) const {
  TaskCount most = 0;
  while (too_many - most > 1) {
    const TaskCount middle = std::midpoint(most, too_many);
    if (reserved_slots_lost(agent, middle) > surplus_) {
      too_many = middle;
    } else {
      most = middle;
    }
  }
  return most;
}

void FirstFit::fill(Agent& agent, Placement& placement) {
  for (std::size_t filled = 0; filled < agent.width && missing_ > 0;) {
    const std::size_t more = fill_from(agent, filled, placement);
    if (more == 0) {
      return;
    }
    filled += more;
  }
}

// Of the agents that `agent` stands for, the first after those `skipped` gets as many of the missing tasks as every
// rule allows. Returns how many agents get that many.
std::size_t FirstFit::fill_from(Agent& agent, std::size_t skipped, Placement& placement) {
  const bool is_new_agent = !drafts_.has_agent(*recipient_.framework, agent);
  if (is_new_agent && agents_left_ == 0) {
    return 0;
  }
  TaskCount count = std::min(missing_, fit_.slots(agent.free, allowance_));
  if (count == 0 || !suitability_.allows_now(agent)) {
    return 0;
  }
  TaskCount lost = reserved_slots_lost(agent, count);
  if (lost > surplus_) {
    count = most_beside_reservation(agent, count);
    lost = reserved_slots_lost(agent, count);
  }
  if (count == 0) {
    return 0;
  }
  Resources resources = fit_.take(agent.free, allowance_, count);
  if (Filters::cover(recipient_, agent, resources) && drafts_.find(recipient_, agent) == nullptr) {
    return 0;
  }
  auto alike = static_cast<TaskCount>(agent.width - skipped);
  if (alike > 1) {
    alike = std::min({alike, missing_ / count, lost == 0 ? alike : surplus_ / lost});
    for (const auto& [name, bound] : allowance_) {
      alike = resources[name].is_zero() ? alike : std::min(alike, bound / resources[name]);
    }
  }
  surplus_ -= lost * alike;
  missing_ -= count * alike;
  agents_left_ -= is_new_agent ? 1 : 0;
  if (!allowance_.empty()) {
    allowance_.spend(resources * alike);
  }
  const auto width = static_cast<std::size_t>(alike);
  placement.push_back({&books_.cluster.at_rank(agent.rank + skipped), count, std::move(resources), width});
  return width;
}

}  // namespace fairledger::internal
