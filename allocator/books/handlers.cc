// Agents, frameworks, jobs and tasks come and go. Answers to offers are in answers.cc.
#include "allocator/books/handlers.h"

#include <algorithm>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "allocator/site/rules/features.h"

namespace fairledger::internal {
namespace {

std::vector<RoleId> checked_roles(std::vector<RoleId> roles) {
  for (const RoleId& role : roles) {
    check_role(role.text());
  }
  std::ranges::sort(roles);
  if (const auto twice = std::ranges::adjacent_find(roles); twice != roles.end()) {
    refuse("role {} is given twice", quote(*twice));
  }
  return roles;
}

void check_subscribed(const Framework& framework, const RoleId& role) {
  if (!framework.has_role(role)) {
    refuse("framework {} does not have role {}", quote(framework.id()), quote(role));
  }
}

// The roles that a suppress or a revive is about.
std::vector<RoleId> roles_meant(const Framework& framework, const RoleId& role) {
  if (role.empty()) {
    return framework.declared.roles;
  }
  check_subscribed(framework, role);
  return {role};
}

void rescind_offers_on(Books& books, Agent& agent, Effects& effects) {
  while (!agent.offers.empty()) {
    books.rescind(*agent.offers.front(), Rescission::Reason::agent_changed, effects);
  }
}

std::vector<OpenOffer*> offers_of(const Recipient& recipient) {
  std::vector<OpenOffer*> offers;
  for (const auto& [id, offer] : recipient.offers) {
    offers.push_back(offer);
  }
  return offers;
}

// Gives the framework these roles, and takes back what it was offered in any other.
void change_roles(Books& books, Framework& framework, std::vector<RoleId> roles, Effects& effects) {
  framework.declared.roles = std::move(roles);
  std::erase_if(framework.suppressed, [&](const RoleId& role) { return !framework.has_role(role); });
  for (const RoleId& role : framework.declared.roles) {  // first, so that shared ancestors keep their grant counts
    books.recipient_for(framework, role, framework.user);
  }
  for (auto next = framework.recipients.begin(); next != framework.recipients.end();) {
    Recipient& recipient = (next++)->second;
    if (!framework.has_role(recipient.role)) {
      while (!recipient.outbid_on.empty()) {
        Books::clear_outbid(recipient, *recipient.outbid_on.back());
      }
      for (OpenOffer* offer : offers_of(recipient)) {  // the last of these may drop the recipient
        books.rescind(*offer, recipient, Rescission::Reason::framework_changed, effects);
      }
    }
  }
  books.review_all(framework);
}

void check_options(const JobSubmitted& job) {
  const JobOptions& options = job.options;
  if (!options.features.empty() && !site::is_feature_expression(options.features.text())) {
    refuse("job {} has the features {}; expected some like milan&ib or broadwell|skylake", quote(job.job),
           quote(options.features.text()));
  }
  if (!std::ranges::all_of(options.licences, is_licence, &Resource::kind)) {
    refuse("job {} has the licences {}; expected some like license/ansys:2", quote(job.job),
           quote(to_text(options.licences)));
  }
  if (options.array_limit < 0 || (options.array_limit > 0 && options.array.empty())) {
    refuse("job {} has an array's limit below 0, or names no array", quote(job.job));
  }
}

}  // namespace

Agent& known_agent(Books& books, const AgentId& id) {
  Agent* const agent = books.cluster.find(id);
  if (agent == nullptr) {
    refuse("unknown agent {}", quote(id));
  }
  return *agent;
}

Framework& known_framework(Books& books, const FrameworkId& id) {
  const auto found = books.frameworks.find(id);
  if (found == books.frameworks.end()) {
    refuse("unknown framework {}", quote(id));
  }
  return found->second;
}

Job& known_job(Books& books, const JobId& id) {
  const auto found = books.jobs.find(id);
  if (found == books.jobs.end()) {
    refuse("unknown job {}: it was never submitted, or is over", quote(id));
  }
  return found->second;
}

Resources checked_total(const Resources& of_one, TaskCount count) {
  if (count < 1 || count > max_tasks_of_a_job) {
    refuse("the number of tasks must be from 1 to {}, not {}", max_tasks_of_a_job, count);
  }
  if (of_one.empty()) {
    refuse("a task must ask for some resource");
  }
  return of_one * count;
}

void handle(Books& books, const AgentAdded& event, Effects& /*effects*/) {
  check_name("agent", event.agent.text());
  if (books.cluster.find(event.agent) != nullptr) {
    refuse("agent {} is there already", quote(event.agent));
  }
  if (std::ssize(books.cluster.agents()) == max_agents) {
    refuse("the cluster has {} agents, which is the most that it may", max_agents);
  }
  books.note_agent_change(books.cluster.add(event.agent, event.resources, /*draining=*/false), {});
}

void handle(Books& books, const AgentUpdated& event, Effects& effects) {
  Agent& agent = known_agent(books, event.agent);
  const Resources old_total = agent.total;
  books.cluster.reshape(agent, event.resources.value_or(old_total), event.draining.value_or(agent.draining));
  if (event.labels) {
    books.cluster.set_labels(agent, *event.labels);
  }
  books.note_agent_change(agent, old_total);
  if (agent.overdrawn && agent.total != old_total) {
    rescind_offers_on(books, agent, effects);
  }
}

void handle(Books& books, const AgentRemoved& event, Effects& effects) {
  Agent& agent = known_agent(books, event.agent);
  rescind_offers_on(books, agent, effects);
  while (!agent.outbid.empty()) {
    Recipient& recipient = *agent.outbid.back();
    Books::clear_outbid(recipient, agent);
    books.review(recipient);
  }
  while (!agent.tasks.empty()) {
    Recipient& recipient = *agent.tasks.back().recipient;
    effects.dropped.push_back(agent.tasks.back().id);
    books.end_task(agent.tasks.back());
    books.review(recipient);
  }
  std::ranges::sort(effects.dropped);
  for (auto& [id, framework] : books.frameworks) {
    for (auto& [key, recipient] : framework.recipients) {
      books.filters.drop(recipient, agent);
    }
  }
  books.note_agent_change(agent, agent.total, /*goes=*/true);
  books.cluster.remove(agent);
}

void handle(Books& books, const FrameworkAdded& event, Effects& /*effects*/) {
  check_name("framework", event.framework.text());
  check_name("user", event.own_user().text());
  checked_roles(event.roles);
  if (books.frameworks.contains(event.framework)) {
    refuse("framework {} is there already", quote(event.framework));
  }
  books.review_all(books.add_framework(event));
}

void handle(Books& books, const FrameworkUpdated& event, Effects& effects) {
  change_roles(books, known_framework(books, event.framework), checked_roles(event.roles), effects);
}

void handle(Books& books, const FrameworkRemoved& event, Effects& effects) {
  Framework& framework = known_framework(books, event.framework);
  for (auto& [key, recipient] : framework.recipients) {
    while (!recipient.waiting.empty()) {
      Job& job = *recipient.waiting.begin()->second;
      books.stop_waiting(job, job.waiting);
    }
    while (!recipient.tasks.empty()) {
      effects.dropped.push_back(recipient.tasks.back().id);
      books.end_task(recipient.tasks.back());
    }
  }
  std::ranges::sort(effects.dropped);
  change_roles(books, framework, {}, effects);
  expect(framework.recipients.empty(), "nothing is left of a framework that is removed");
  books.frameworks.erase(event.framework);
}

void handle(Books& books, const JobSubmitted& event, Effects& /*effects*/) {
  check_name("job", event.job.text());
  if (!event.user.empty()) {
    check_name("user", event.user.text());
  }
  check_subscribed(known_framework(books, event.framework), event.role);
  if (books.jobs.contains(event.job)) {
    refuse("job {} is there already", quote(event.job));
  }
  checked_total(event.resources, event.tasks);
  for (const Name* name : {&event.partition, &event.qos, &event.reservation}) {
    if (!name->empty()) {
      check_name("a job's partition, QOS or reservation", name->text());
    }
  }
  check_options(event);
  if (event.nodes < 0 || event.nodes > event.tasks) {
    refuse("job {} has {} tasks, which cannot lie on {} nodes", quote(event.job), event.tasks, event.nodes);
  }
  if (const PodTerms& pod = event.pod_terms();
      event.tasks > 1 && (!pod.group.empty() || pod.has_first_claim || pod.constraints.has_ports())) {
    refuse("job {} has a group, a first claim or host ports, and so must be one task", quote(event.job));
  }
  for (const std::optional<Duration>& length : {event.duration, event.time_limit}) {
    if (length && (*length < Duration::zero() || *length > longest_duration)) {
      refuse("job {} has a duration or a time limit of {} seconds", quote(event.job), format_seconds(*length));
    }
  }
  books.review(*books.add_job(event, books.now, event.tasks, /*started=*/false).recipient);
}

void handle(Books& books, const JobCancelled& event, Effects& /*effects*/) {
  Job& job = known_job(books, event.job);
  if (Recipient* const recipient = job.recipient) {
    books.stop_waiting(job, job.waiting);
    books.review(*recipient);
  }
}

void handle(Books& books, const TaskEnded& event, Effects& /*effects*/) {
  const auto found = books.tasks.find(event.task);
  if (found == books.tasks.end()) {
    refuse("unknown task {}: it was never launched, or has ended", quote(event.task));
  }
  Recipient& recipient = *found->second.recipient;
  if (const Task& task = found->second;
      books.policy.holds_nodes && task.job != nullptr && !task.job->declared.pod_terms().never_ends) {
    // Each shorter run wears the longest down a little.
    Duration& longest = recipient.framework->longest_run;
    longest = std::max(books.now - task.started, longest - longest / 64);
  }
  books.end_task(found->second);
  if (recipient.tasks.empty()) {
    books.review(recipient);
  }
}

void handle(Books& books, const Suppress& event, Effects& /*effects*/) {
  Framework& framework = known_framework(books, event.framework);
  for (const RoleId& role : roles_meant(framework, event.role)) {
    framework.suppressed.insert(role);
  }
  books.review_all(framework);
}

void handle(Books& books, const Revive& event, Effects& /*effects*/) {
  Framework& framework = known_framework(books, event.framework);
  for (const RoleId& role : roles_meant(framework, event.role)) {
    framework.suppressed.erase(role);
  }
  for (auto& [key, recipient] : framework.recipients) {
    if (event.role.empty() || recipient.role == event.role) {
      books.filters.drop(recipient);
    }
  }
  books.review_all(framework);
}

}  // namespace fairledger::internal
