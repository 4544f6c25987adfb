#include "replay/audit/feeds/recount.h"

#include <algorithm>

#include "allocator/role_path.h"

namespace fairledger::audit {

Resources Recount::Agent::free() const {
  Resources left = draining ? Resources() : total - held;
  for (const auto& [kind, over] : held - total) {  // tasks have outlived a change of the agent's reservations
    left -= kind.is_revocable() ? Resources() : left.pick({{kind.plain(), over}}).plain_part();
  }
  return left;
}

Recount::Agent& Recount::agent_named(const AgentId& id) {
  const auto found = agents.find(id);
  if (found == agents.end()) {
    report_damage("agent {} is used, but is not there", quote(id));
  }
  return found->second;
}

Recount::Recount(Listener listener)
    : listener_(std::move(listener)),
      holdings_({.task_started =
                     [this](const Holdings::Task& task) {
                       hold(tenant_of(task), task.agent, Holding::running, task.total(), +1);
                       stop_waiting(task.group.job, task.group.count);
                     },
                 .task_ended =
                     [this](const Holdings::Task& task, Instant time, const TaskEnded* /*ended*/) {
                       hold(tenant_of(task), task.agent, Holding::running, task.total(), -1);
                       if (listener_.task_ended) {
                         listener_.task_ended(task, time);
                       }
                     },
                 .offer_opened =
                     [this](const Holdings::Offered& offer) {
                       agent_named(offer.agent).offers.push_back(offer.id);
                       hold(tenant_of(offer), offer.agent, Holding::offered, offer.resources, +1);
                     },
                 .offer_closed =
                     [this](const Holdings::Offered& offer, Instant /*time*/) {
                       std::erase(agent_named(offer.agent).offers, offer.id);
                       competitors_.erase(offer.id);
                       hold(tenant_of(offer), offer.agent, Holding::offered, offer.resources, -1);
                     }}) {}

void Recount::start_from(const AllocatorState& state) {
  policy.rules = state.rules;
  follow_config(PolicyChanged{state.policy});
  for (const auto& [id, total, draining, labels] : state.agents) {
    follow_config(AgentAdded{id, total});
    agents[id].draining = draining;
    agents[id].labels = labels;
  }
  for (const AllocatorState::Framework& framework : state.frameworks) {
    follow_framework(framework.declared);
    for (const RoleId& role : framework.suppressed) {
      wanting_offers.erase({framework.declared.framework, role});
    }
  }
  holdings_.start_from(state);  // before the jobs, whose running tasks no longer wait
  for (const AllocatorState::Job& job : state.jobs) {
    submit(job.declared, job.submitted, job.waiting);
  }
  for (const AllocatorState::OpenOffer& saved : state.offers) {
    if (saved.offer.frameworks.size() > 1) {
      competitors_[saved.offer.id].assign(saved.offer.frameworks.begin(), saved.offer.frameworks.end());
    }
  }
  for (const auto& [recipient, agent, refused, expires] : state.filters) {
    Subscription& subscription = subscriptions[{recipient.framework, recipient.role}];
    subscription.filters[agent].push_back({recipient.user, refused, expires});
    subscription.has_declined = true;
  }
}

void Recount::follow(const Record& record) {
  if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
    follow(record.time, applied->event, applied->effects);
  } else if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
    follow_timeouts(record.time, cycle->timeouts);
    for (const Offer& offer : cycle->offers) {
      open(record.time, offer);
    }
  } else if (const auto* const opening = std::get_if<Opening>(&record.body)) {
    policy.rules = opening->versions.rules;
  } else if (const auto* const upgrade = std::get_if<Upgrade>(&record.body)) {
    policy = Policy::from(config_.policy(), upgrade->versions.rules);
  }
}

void Recount::follow_timeouts(Instant time, const Effects& timeouts) { holdings_.follow_timeouts(time, timeouts); }

void Recount::open(Instant time, const Offer& offer) {
  if (offer.frameworks.empty() || !frameworks.contains(offer.frameworks.front())) {
    report_damage("offer {} is made out to a framework that is not there", number(offer.id));
  }
  holdings_.open(time, offer);
  if (offer.frameworks.size() > 1) {
    competitors_[offer.id].assign(offer.frameworks.begin(), offer.frameworks.end());
  }
}

void Recount::drop_competitors(const Effects& effects) {
  for (const Rescission& rescission : effects.rescinded) {
    if (const auto found = competitors_.find(rescission.offer); found != competitors_.end()) {
      std::erase(found->second, rescission.framework);
    }
  }
}

void Recount::follow(Instant time, const Event& event, const Effects& effects) {
  if (const auto* const accept = std::get_if<Accept>(&event); accept != nullptr && !accept->is_unoffered) {
    note_answer(time, accept->answer, {accept->tasks.data(), accept->tasks.size()}, effects);
  } else if (const auto* const decline = std::get_if<Decline>(&event)) {
    note_answer(time, decline->answer, {}, effects);
  }
  drop_competitors(effects);
  holdings_.follow(time, event, effects);
  if (is_config_change(event)) {
    follow_config(event);
  } else if (const auto* const job = std::get_if<JobSubmitted>(&event)) {
    submit(*job, time, job->tasks);
  } else if (const auto* const cancelled = std::get_if<JobCancelled>(&event)) {
    stop_waiting(cancelled->job, max_tasks_of_a_job);
  } else {
    follow_framework(event);
  }
}

void Recount::follow_config(const Event& event) {
  config_.follow(event);
  if (const auto* const added = std::get_if<AgentAdded>(&event)) {
    resize(added->agent, added->resources);
  } else if (const auto* const updated = std::get_if<AgentUpdated>(&event)) {
    Agent& agent = agent_named(updated->agent);
    agent.draining = updated->draining.value_or(agent.draining);
    agent.labels = updated->labels.value_or(agent.labels);
    resize(updated->agent, updated->resources.value_or(agent.total));
  } else if (const auto* const removed = std::get_if<AgentRemoved>(&event)) {
    resize(removed->agent, {});
    agents.erase(removed->agent);
    for (auto& [framework_role, subscription] : subscriptions) {
      subscription.filters.erase(removed->agent);
    }
  } else {
    policy = Policy::from(config_.policy(), policy.rules);
  }
}

void Recount::follow_framework(const Event& event) {
  const auto roles_meant = [&](const auto& meant) {
    return meant.role.empty() ? frameworks[meant.framework].roles : std::vector{meant.role};
  };
  if (const auto* const added = std::get_if<FrameworkAdded>(&event)) {
    set_roles(added->framework, added->roles);
    frameworks[added->framework] = *added;
  } else if (const auto* const updated = std::get_if<FrameworkUpdated>(&event)) {
    set_roles(updated->framework, updated->roles);
  } else if (const auto* const removed = std::get_if<FrameworkRemoved>(&event)) {
    set_roles(removed->framework, {});
    auto next = subscriptions.lower_bound({removed->framework, {}});
    for (; next != subscriptions.end() && next->first.first == removed->framework; next = subscriptions.erase(next)) {
      while (!next->second.jobs.empty()) {
        stop_waiting(JobId(next->second.jobs.begin()->second.id), max_tasks_of_a_job);
      }
    }
    frameworks.erase(removed->framework);
  } else if (const auto* const suppress = std::get_if<Suppress>(&event)) {
    for (const RoleId& role : roles_meant(*suppress)) {
      wanting_offers.erase({suppress->framework, role});
    }
  } else if (const auto* const revive = std::get_if<Revive>(&event)) {
    for (const RoleId& role : roles_meant(*revive)) {
      wanting_offers.insert({revive->framework, role});
      Subscription& subscription = subscriptions[{revive->framework, role}];
      subscription.filters.clear();
      subscription.has_declined = false;
    }
  }
}

// A plain decline of an offer that has other competitors closes nothing. Takes the framework off such an offer.
bool Recount::leaves_to_competitors(const Holdings::Offered& offer, const Answer& answer) {
  const auto found = competitors_.find(offer.id);
  const bool is_meant = offer.role == answer.role &&
                        (offer.made_out_to.empty() || answer.user.empty() || offer.made_out_to == answer.user) &&
                        (answer.offers.empty() || std::ranges::count(answer.offers, offer.id) != 0);
  if (!is_meant || found == competitors_.end() || found->second.size() < 2) {
    return false;
  }
  return std::erase(found->second, answer.framework) != 0;
}

// Records what the answer refuses. Call it while the answered offers are still open.
void Recount::note_answer(Instant time, const Answer& answer, std::span<const TaskGroup> groups,
                          const Effects& effects) {
  if (effects.lost) {
    return;
  }
  const bool takes = !groups.empty() || effects.kept;
  std::optional<UserId> user;
  Resources left;
  for (const OfferId id : agent_named(answer.agent).offers) {
    const Holdings::Offered& offer = holdings_.offers().at(id);
    if (std::ranges::count(effects.closed, id) != 0 || (!takes && leaves_to_competitors(offer, answer))) {
      user = user.value_or(offer.made_out_to);
      left += offer.resources;
    }
  }
  if (!user) {
    report_damage("framework {} answers on agent {}, where it has no offer", quote(answer.framework),
                  quote(answer.agent));
  }
  left -= answer.keep;
  for (const TaskGroup& group : groups) {
    left -= group.resources * group.count;
  }
  const bool refuses = !left.empty() && answer.refuse_for != Duration::zero();
  Subscription& subscription = subscriptions[{answer.framework, answer.role}];
  subscription.has_declined = groups.empty() ? !left.empty() : refuses && left.covers(groups.back().resources);
  if (refuses) {
    const Duration asked = answer.refuse_for < Duration::zero() ? Answer::default_refusal : answer.refuse_for;
    const Duration life = std::min<Duration>(std::max(asked, policy.offers.interval), std::chrono::days(365));
    std::vector<Filter>& filters = subscription.filters[answer.agent];
    std::erase_if(filters, [&](const Filter& filter) { return filter.expires <= time; });
    filters.push_back({*user, left, time + life});
  }
}

void Recount::set_roles(const FrameworkId& framework, const std::vector<RoleId>& roles) {
  const std::vector<RoleId> before = std::exchange(frameworks[framework].roles, roles);
  for (const RoleId& role : before) {
    if (std::ranges::count(roles, role) == 0) {
      wanting_offers.erase({framework, role});
    }
  }
  for (const RoleId& role : roles) {
    if (std::ranges::count(before, role) == 0) {
      wanting_offers.insert({framework, role});
      subscriptions.try_emplace({framework, role});
    }
  }
}

void Recount::resize(const AgentId& agent, const Resources& total) {
  const Resources before = std::exchange(agents[agent].total, total);

  for (const auto& [kind, amount] : before - before.plain_part()) {
    governed_[RoleId(kind.reservation())] -= {{kind.plain(), kind.is_revocable() ? Amount() : amount}};
  }
  for (const auto& [kind, amount] : total - total.plain_part()) {
    governed_[RoleId(kind.reservation())] += {{kind.plain(), kind.is_revocable() ? Amount() : amount}};
  }
}

void Recount::hold(const Tenant& tenant, const AgentId& agent, Holding holding, const Resources& resources, int sign) {
  Resources& on_agent = agent_named(agent).held;
  if (sign > 0) {
    on_agent += resources;
    governed_[tenant.role] += resources.plain_part();
  } else {
    on_agent -= resources;
    governed_[tenant.role] -= resources.plain_part();
  }
  listener_.changed(tenant, holding, resources, sign);
}

void Recount::submit(const JobSubmitted& job, Instant time, TaskCount waiting) {
  if (waiting > 0) {
    const Tenant tenant{job.user.empty() ? frameworks[job.framework].own_user() : job.user, job.role, job.framework};
    Subscription& subscription = subscriptions[{job.framework, job.role}];
    job_places_[job.job] = {&subscription, ++jobs_seen_};
    subscription.jobs[jobs_seen_] = {tenant,   job.job, job.resources.by_name(),  waiting,
                                     job.gang, time,    job.gang ? job.tasks : 1, job.pod};
    if (listener_.waiting_changed) {
      listener_.waiting_changed(subscription.jobs[jobs_seen_], waiting);
    }
  }
}

const Recount::Job* Recount::waiting_job(const JobId& id) const {
  const auto place = job_places_.find(id);
  return place == job_places_.end() ? nullptr : &place->second.first->jobs.at(place->second.second);
}

void Recount::stop_waiting(const JobId& id, TaskCount count) {
  if (const auto place = job_places_.find(id); place != job_places_.end()) {
    const auto [subscription, serial] = place->second;
    Job& job = subscription->jobs.at(serial);
    count = std::min(count, job.waiting);
    if (listener_.waiting_changed) {
      listener_.waiting_changed(job, -count);
    }
    job.waiting -= count;
    if (job.waiting == 0) {
      subscription->jobs.erase(serial);
      job_places_.erase(place);
    }
  }
}

bool Recount::is_filtered(const FrameworkRole& framework_role, const AgentId& agent, Instant now) const {
  const auto& filters = subscriptions.at(framework_role).filters;
  const auto found = filters.find(agent);
  return found != filters.end() &&
         std::ranges::any_of(found->second, [&](const Filter& filter) { return filter.expires > now; });
}

Resources Recount::consumed(const RoleId& role) const {
  Resources sum;
  for (const auto& [other, amounts] : governed_) {
    if (is_within(other.text(), role.text())) {
      sum += amounts;
    }
  }
  return sum;
}

Resources Recount::needed(const RoleId& role) const {
  Resources below;
  std::vector<RoleId> counted;
  for (const auto& [other, settings] : policy.roles) {  // ancestors come first
    const auto lies_in = [&other = other](const RoleId& above) { return is_within(other.text(), above.text()); };
    if (!settings.guarantee.empty() && other != role && (role.empty() || lies_in(role)) &&
        std::ranges::none_of(counted, lies_in)) {
      below += needed(counted.emplace_back(other));
    }
  }
  const auto own = policy.roles.find(role);
  return own == policy.roles.end() || own->second.guarantee.empty()
             ? below
             : max(below, own->second.guarantee - consumed(role));
}

// What would still be held back if the role had all that it could take.
Resources Recount::needed_for_others(const RoleId& role) const {
  Resources sum;
  std::vector<RoleId> counted;
  for (const auto& [other, settings] : policy.roles) {
    const auto lies_in = [&other = other](const RoleId& above) { return is_within(other.text(), above.text()); };
    if (!settings.guarantee.empty() && !is_within(role.text(), other.text()) &&
        std::ranges::none_of(counted, lies_in)) {
      sum += needed(counted.emplace_back(other));
    }
  }
  return sum;
}

Resources Recount::pool() const {
  Resources sum;
  for (const auto& [id, agent] : agents) {
    sum += agent.free().plain_part();
  }
  return sum;
}

}  // namespace fairledger::audit
