#include "replay/audit/feeds/declared_demand.h"

namespace fairledger::audit {

bool DeclaredDemand::fits(const Resources& of_task, TaskCount tasks) const {
  Resources binding;
  const Resources cluster = state_.cluster().by_name();
  for (const auto& [kind, amount] : of_task) {
    binding.add(kind, cluster[kind].is_zero() ? Amount() : amount);
  }
  return binding.empty() || std::ranges::any_of(state_.agents, [&](const auto& entry) {
           tasks -= entry.second.draining ? 0 : std::min(tasks, entry.second.total.by_name().count_of(binding));
           return tasks == 0;
         });
}

void DeclaredDemand::tell(const Key& key, bool fits, TaskCount change) {
  tracker_.change(*std::get<Party*>(key), fits ? &Party::waiting : &Party::barred, std::get<Resources>(key), change);
}

void DeclaredDemand::change(const Recount::Job& job, TaskCount change) {
  const auto [entry, is_new] = waiting_.try_emplace({&tracker_.party(job.tenant), job.shape, job.together});
  Waiting& waiting = entry->second;
  waiting.fits = is_new ? fits(job.shape, job.together) : waiting.fits;
  waiting.tasks += change;
  tell(entry->first, waiting.fits, change);
  if (waiting.tasks == 0) {
    waiting_.erase(entry);
  }
}

void DeclaredDemand::settle() {
  if (is_stale_) {
    draining_.clear();
    for (const auto& [id, agent] : state_.agents) {
      if (agent.draining) {
        draining_.push_back(id);
      }
    }
    for (auto& [key, waiting] : waiting_) {
      tell(key, waiting.fits, -waiting.tasks);
      waiting.fits = fits(std::get<Resources>(key), std::get<TaskCount>(key));
      tell(key, waiting.fits, waiting.tasks);
    }
  }
  if (std::exchange(is_stale_, false) || !draining_.empty()) {
    Resources available = state_.cluster().by_name();
    for (const AgentId& id : draining_) {
      const Recount::Agent& agent = state_.agents.at(id);
      available -= (agent.total - agent.held).by_name();
    }
    tracker_.set_capacity(state_.cluster(), available);
  }
}

}  // namespace fairledger::audit
