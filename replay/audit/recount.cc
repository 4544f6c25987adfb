#include "replay/audit/recount.h"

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

void Recount::start_from(const AllocatorState& state) {
  policy = Policy::from(state.policy);
  for (const auto& [id, total, draining] : state.agents) {
    resize(id, total);
    agents[id].draining = draining;
  }
  for (const AllocatorState::Framework& framework : state.frameworks) {
    follow(framework.declared, {}, state.now);
    std::ranges::for_each(framework.suppressed, [&](const RoleId& role) {
      awake.erase({framework.declared.framework, role});
    });
  }
  for (const AllocatorState::Job& job : state.jobs) {
    submit(job.declared, job.submitted, job.waiting);
  }
  for (const auto& [group, framework, role, agent, started] : state.tasks) {
    const Task& task =
        tasks[group.task] = {{group.user, role, framework}, group.job, agent, group.resources * group.count, started};
    hold(task.tenant, agent, Holding::running, task.held, +1);
  }
  for (const AllocatorState::OpenOffer& offer : state.offers) {
    open(offer.offer);
  }
  for (const auto& [recipient, agent, refused, expires] : state.filters) {
    Desk& desk = desks[{recipient.framework, recipient.role}];
    desk.filters[agent].push_back({recipient.user, refused, expires});
    desk.has_declined = true;
  }
}

void Recount::follow(const Record& record) {
  if (const auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
    follow(applied->event, applied->effects, record.time);
  } else if (const auto* const cycle = std::get_if<Cycle>(&record.body)) {
    follow(cycle->timeouts, record.time);
    std::ranges::for_each(cycle->offers, [&](const Offer& offer) { open(offer); });
  }
}

void Recount::follow(const Effects& effects, Instant time) {
  for (const Rescission& rescission : effects.rescinded) {
    if (const auto offer = offers.find(rescission.offer);
        offer != offers.end() && offer->second.frameworks.size() > 1) {
      auto& competitors = offer->second.frameworks;
      competitors.erase(std::remove(competitors.begin(), competitors.end(), rescission.framework), competitors.end());
    }
  }
  std::ranges::for_each(effects.closed, [&](OfferId id) { close(id); });
  std::ranges::for_each(effects.dropped, [&](const TaskId& id) { end_task(id, time); });
}

void Recount::follow(const Event& event, const Effects& effects, Instant time) {
  const auto* const accept = std::get_if<Accept>(&event);
  if (const auto* const decline = std::get_if<Decline>(&event); accept != nullptr || decline != nullptr) {
    return accept != nullptr ? answer(accept->answer, {accept->tasks.data(), accept->tasks.size()}, effects, time)
                             : answer(decline->answer, {}, effects, time);
  }
  follow(effects, time);
  const auto for_roles = [&](const auto& meant, auto change) {
    for (const RoleId& role : meant.role.empty() ? frameworks[meant.framework].roles : std::vector{meant.role}) {
      change(Post{meant.framework, role});
    }
  };
  const Overloaded on_event{[&](const PolicyChanged& e) { policy = Policy::from(policy.document.patched(e.patch)); },
                            [&](const AgentAdded& e) { resize(e.agent, e.resources); },
                            [&](const AgentUpdated& e) {
                              resize(e.agent, e.resources.value_or(agent_named(e.agent).total));
                              agents[e.agent].draining = e.draining.value_or(agents[e.agent].draining);
                            },
                            [&](const AgentRemoved& e) {
                              resize(e.agent, {});
                              agents.erase(e.agent);
                              std::ranges::for_each(desks, [&](auto& entry) { entry.second.filters.erase(e.agent); });
                            },
                            [&](const FrameworkAdded& e) {
                              set_roles(e.framework, e.roles);
                              frameworks[e.framework] = e;
                            },
                            [&](const FrameworkUpdated& e) { set_roles(e.framework, e.roles); },
                            [&](const FrameworkRemoved& e) {
                              set_roles(e.framework, {});
                              for (auto desk = desks.lower_bound({e.framework, {}});
                                   desk != desks.end() && desk->first.first == e.framework; desk = desks.erase(desk)) {
                                while (!desk->second.jobs.empty()) {
                                  stop_waiting(JobId(desk->second.jobs.begin()->second.id), max_tasks_of_a_job);
                                }
                              }
                              frameworks.erase(e.framework);
                            },
                            [&](const JobSubmitted& e) { submit(e, time, e.tasks); },
                            [&](const JobCancelled& e) { stop_waiting(e.job, max_tasks_of_a_job); },
                            [&](const TaskEnded& e) { end_task(e.task, time); },
                            [&](const Suppress& e) { for_roles(e, [&](const Post& post) { awake.erase(post); }); },
                            [&](const Revive& e) {
                              for_roles(e, [&](const Post& post) {
                                awake.insert(post);
                                desks[post].filters.clear();
                                desks[post].has_declined = false;
                              });
                            },
                            [](const auto& /*answer*/) {}};
  std::visit(on_event, event);
}

void Recount::answer(const Answer& answer, std::span<const TaskGroup> groups, const Effects& effects, Instant time) {
  if (effects.lost) {
    return;
  }
  std::vector<Offer> answered;
  const bool takes = !groups.empty() || effects.kept;
  for (const OfferId id : agent_named(answer.agent).offers) {
    Offer& offer = offers.at(id);
    auto* const me = std::ranges::find(offer.frameworks, answer.framework);
    const bool leaves_it = !takes && offer.frameworks.size() > 1 && me != offer.frameworks.end() &&
                           offer.role == answer.role &&
                           (offer.user.empty() || answer.user.empty() || offer.user == answer.user) &&
                           (answer.offers.empty() || std::ranges::count(answer.offers, id) != 0);
    if (std::ranges::count(effects.closed, id) != 0 || leaves_it) {
      answered.push_back(offer);
    }
    if (leaves_it) {
      offer.frameworks.erase(me);
    }
  }
  follow(effects, time);
  if (answered.empty() || groups.size() != effects.payers.size()) {
    report_damage("framework {} answers on agent {}, where it has no offer", quote(answer.framework),
                  quote(answer.agent));
  }
  Resources left;
  std::ranges::for_each(answered, [&](const Offer& offer) { left += offer.resources; });
  left -= answer.keep;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const TaskGroup& group = groups[i];
    const Task& task = tasks[group.task] = {{effects.payers[i], answer.role, answer.framework},
                                            group.job.empty() ? JobId(group.task.name()) : group.job,
                                            answer.agent,
                                            group.resources * group.count,
                                            time};
    hold(task.tenant, answer.agent, Holding::running, task.held, +1);
    stop_waiting(group.job, group.count);
    left -= task.held;
  }
  if (effects.kept) {
    open({*effects.kept, answer.agent, {answer.framework}, answer.role, answered.front().user, answer.keep});
  }
  Desk& desk = desks[{answer.framework, answer.role}];
  desk.has_declined =
      !left.empty() &&
      (groups.empty() || (answer.refuse_for != Duration::zero() && left.covers(groups.back().resources)));
  if (!left.empty() && answer.refuse_for != Duration::zero()) {
    const Duration asked = answer.refuse_for < Duration::zero() ? Answer::default_refusal : answer.refuse_for;
    std::vector<Filter>& filters = desk.filters[answer.agent];
    std::erase_if(filters, [&](const Filter& filter) { return filter.expires <= time; });
    filters.push_back({answered.front().user, left,
                       time + std::min<Duration>(std::max(asked, policy.offers.interval), std::chrono::days(365))});
  }
}

void Recount::set_roles(const FrameworkId& framework, const std::vector<RoleId>& roles) {
  const std::vector<RoleId> before = std::exchange(frameworks[framework].roles, roles);
  for (const RoleId& role : before) {
    if (std::ranges::count(roles, role) == 0) {
      awake.erase({framework, role});
    }
  }
  for (const RoleId& role : roles) {
    if (std::ranges::count(before, role) == 0) {
      awake.insert({framework, role});
      desks.try_emplace({framework, role});
    }
  }
}

void Recount::resize(const AgentId& agent, const Resources& total) {
  const Resources before = std::exchange(agents[agent].total, total);
  cluster -= before.by_name();
  cluster += total.by_name();
  for (const auto& [kind, amount] : before - before.plain_part()) {
    governed_[RoleId(kind.reservation())] -= {{kind.plain(), kind.is_revocable() ? Amount() : amount}};
  }
  for (const auto& [kind, amount] : total - total.plain_part()) {
    governed_[RoleId(kind.reservation())] += {{kind.plain(), kind.is_revocable() ? Amount() : amount}};
  }
}

void Recount::hold(const Tenant& tenant, const AgentId& agent, Holding holding, const Resources& resources, int sign) {
  Resources& on_agent = agent_named(agent).held;
  sign > 0 ? on_agent += resources : on_agent -= resources;
  sign > 0 ? governed_[tenant.role] += resources.plain_part() : governed_[tenant.role] -= resources.plain_part();
  listener_.changed(tenant, holding, resources, sign);
}

void Recount::submit(const JobSubmitted& job, Instant time, TaskCount waiting) {
  if (waiting > 0) {
    const Tenant tenant{job.user.empty() ? frameworks[job.framework].own_user() : job.user, job.role, job.framework};
    Desk& desk = desks[{job.framework, job.role}];
    job_places_[job.job] = {&desk, ++jobs_seen_};
    desk.jobs[jobs_seen_] = {tenant, job.job, job.resources.by_name(), waiting, job.gang, time};
    listener_.changed(tenant, Holding::waiting, job.resources.by_name() * waiting, +1);
  }
}

void Recount::stop_waiting(const JobId& id, TaskCount count) {
  if (const auto place = job_places_.find(id); place != job_places_.end()) {
    const auto [desk, serial] = place->second;
    Job& job = desk->jobs.at(serial);
    count = std::min(count, job.waiting);
    listener_.changed(job.tenant, Holding::waiting, job.shape * count, -1);
    job.waiting -= count;
    if (job.waiting == 0) {
      desk->jobs.erase(serial);
      job_places_.erase(place);
    }
  }
}

Tenant Recount::tenant_of(const Offer& offer) const {
  const auto framework = offer.frameworks.empty() ? frameworks.end() : frameworks.find(offer.frameworks.front());
  if (framework == frameworks.end()) {
    report_damage("offer {} is made out to a framework that is not there", number(offer.id));
  }
  return {offer.user.empty() ? framework->second.own_user() : offer.user, offer.role, framework->first};
}

void Recount::open(const Offer& offer) {
  offers[offer.id] = offer;
  agent_named(offer.agent).offers.push_back(offer.id);
  hold(offer_holders_[offer.id] = tenant_of(offer), offer.agent, Holding::offered, offer.resources, +1);
}

void Recount::close(OfferId id) {
  const auto offer = offers.extract(id);
  if (!offer) {
    report_damage("offer {} is closed, but was not open", number(id));
  }
  std::erase(agent_named(offer.mapped().agent).offers, id);
  hold(offer_holders_.extract(id).mapped(), offer.mapped().agent, Holding::offered, offer.mapped().resources, -1);
}

void Recount::end_task(const TaskId& id, Instant time) {
  const auto task = tasks.extract(id);
  if (!task) {
    report_damage("task {} ends, but was not running", quote(id));
  }
  hold(task.mapped().tenant, task.mapped().agent, Holding::running, task.mapped().held, -1);
  if (listener_.task_ended) {
    listener_.task_ended(task.mapped(), time);
  }
}

bool Recount::is_filtered(const Post& post, const AgentId& agent, Instant now) const {
  const auto& filters = desks.at(post).filters;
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
