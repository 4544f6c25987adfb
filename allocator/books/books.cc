#include "allocator/books/books.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace fairledger::internal {
namespace {

auto member_order(const Recipient* member) {
  return std::tie(member->framework->declared.revocable, member->framework->id());
}

// Whether `part_of` some role's settings differs between the two policies.
bool roles_differ(const Policy& a, const Policy& b, const auto& part_of) {
  const auto differs_in = [&](const Policy& one, const Policy& other) {
    const RolePolicy usual;
    return std::ranges::any_of(one.roles, [&](const auto& entry) {
      const auto found = other.roles.find(entry.first);
      return part_of(entry.second) != part_of(found == other.roles.end() ? usual : found->second);
    });
  };
  return differs_in(a, b) || differs_in(b, a);
}

}  // namespace

void Books::place_under_policy(ShareLeaf& leaf) {
  leaf.quota = quota.account_of(leaf.role);
  leaf.unit = policy.unit_of(leaf.role);
}

Policy Books::adopt(Policy next) {
  Policy before = std::exchange(policy, std::move(next));
  users_are_a_level_ = policy.has_level(Level::user);
  if (roles_differ(before, policy,
                   [](const RolePolicy& role) { return std::tie(role.guarantee, role.limit, role.unit); })) {
    recount_quota();
  }
  const bool users_differ =
      before.users != policy.users || roles_differ(before, policy, std::mem_fn(&RolePolicy::users));
  if (users_differ || roles_differ(before, policy, std::mem_fn(&RolePolicy::weight))) {
    tree.reweigh(policy, users_differ);
  }
  pods.order_by_priority(policy, jobs);
  note_config_change();
  return before;
}

void Books::recount_quota() {
  quota = Quota(policy);
  for (auto& [id, framework] : frameworks) {
    for (auto& [key, recipient] : framework.recipients) {
      place_under_policy(*recipient.leaf);
    }
  }
  if (quota.in_force()) {
    for (const auto& [id, agent] : cluster.agents()) {
      quota.add_reservations(agent->total);
    }
    for (const auto& [id, task] : tasks) {
      quota.consume(task.recipient->leaf->quota, task.held);
    }
    for (const auto& [id, offer] : offers) {
      quota.consume(offer->leaf->quota, offer->offer.resources);
    }
  }
}

void Books::note_agent_change(const Agent& agent, const Resources& old_total, bool goes) {
  if (scheduler != nullptr) {
    scheduler->note_agent(agent, goes);
  }
  pods.claimed_agents.clear();
  quota.remove_reservations(old_total);
  quota.add_reservations(goes ? Resources() : agent.total);
  tree.invalidate();
  note_config_change();
}

void Books::note_config_change() {
  cluster.wake_all();
  empty_cluster_allowances.clear();
  ++config_version;
}

Framework& Books::add_framework(const FrameworkAdded& declared) {
  Framework& framework = frameworks[declared.framework];
  framework.declared = declared;
  framework.user = declared.own_user();
  std::ranges::sort(framework.declared.roles);
  return framework;
}

Recipient* Books::find_recipient(Framework& framework, const RoleId& role, const UserId& user) const {
  const auto found = framework.recipients.find({role, users_are_a_level_ ? user : UserId()});
  return found == framework.recipients.end() ? nullptr : &found->second;
}

Recipient& Books::recipient_for(Framework& framework, const RoleId& role, const UserId& user) {
  const auto [place, is_new] = framework.recipients.try_emplace({role, users_are_a_level_ ? user : UserId()});
  Recipient& recipient = place->second;
  if (is_new) {
    recipient.framework = &framework;
    recipient.serial = ++last_recipient_serial_;
    std::tie(recipient.role, recipient.user) = place->first;
    recipient.leaf = &tree.leaf_for(policy, framework.id(), role, user);
    auto& members = recipient.leaf->members;
    members.insert(std::ranges::lower_bound(members, member_order(&recipient), {}, member_order), &recipient);
    place_under_policy(*recipient.leaf);
  }
  return recipient;
}

void Books::review(Recipient& recipient) {
  Framework& framework = *recipient.framework;
  const bool is_subscribed = framework.has_role(recipient.role) &&
                             (recipient.user.empty() || recipient.user == framework.user || !recipient.waiting.empty());
  const bool wants = is_subscribed && !framework.suppressed.contains(recipient.role);
  if (wants != recipient.wants_offers) {
    recipient.wants_offers = wants;
    if (wants) {
      frameworks_wanting += framework.wanting == 0 ? 1 : 0;
      ++framework.wanting;
      cluster.wake_all();
    } else {
      expect(framework.wanting > 0, "a recipient that wanted offers was counted");
      --framework.wanting;
      frameworks_wanting -= framework.wanting == 0 ? 1 : 0;
    }
    ShareTree::set_wants_offers(*recipient.leaf,
                                std::ranges::any_of(recipient.leaf->members, &Recipient::wants_offers));
  }
  if (!is_subscribed && recipient.waiting.empty() && recipient.tasks.empty() && recipient.offers.empty() &&
      recipient.outbid_on.empty()) {
    drop(recipient);
  }
}

void Books::review_all(Framework& framework) {
  for (const RoleId& role : framework.declared.roles) {
    recipient_for(framework, role, framework.user);
  }
  for (auto next = framework.recipients.begin(); next != framework.recipients.end();) {
    review((next++)->second);
  }
}

void Books::drop(Recipient& recipient) {
  expect(!recipient.wants_offers, "a recipient that leaves wants no offers");
  filters.drop(recipient);
  ShareLeaf& leaf = *recipient.leaf;
  std::erase(leaf.members, &recipient);
  if (leaf.members.empty()) {
    tree.remove(leaf);
  }
  recipient.framework->recipients.erase({recipient.role, recipient.user});
}

Job& Books::add_job(const JobSubmitted& declared, Instant submitted, TaskCount waiting, bool started) {
  Framework& framework = frameworks.at(declared.framework);
  framework.has_declared_jobs = true;
  const auto [entry, is_new] = jobs.try_emplace(declared.job);
  expect(is_new, "a job is added once");
  Job& job = entry->second;
  job = {.declared = declared,
         .user = declared.user.empty() ? framework.user : declared.user,
         .shape = declared.resources.by_name(),
         .place = {submitted, ++last_job_serial_},
         .waiting = waiting,
         .started = started};
  if (waiting > 0) {
    job.recipient = &recipient_for(framework, declared.role, job.user);
    job.recipient->waiting.add(job);
    pods.add(job);
    count_waiting(job, +1);
    if (!started) {
      unstarted.add(job);
    }
  }
  if (scheduler != nullptr) {
    scheduler->note_job(job);
  }
  return job;
}

void Books::count_waiting(const Job& job, int change) {
  waiting_jobs_ += change;
  for (const auto& [name, amount] : job.shape) {
    const auto entry = waiting_jobs_needing_.try_emplace(name).first;
    entry->second += change;
    if (entry->second == 0) {
      waiting_jobs_needing_.erase(entry);
    }
  }
}

bool Books::no_waiting_job_fits_in(const Resources& free) const {
  const auto is_needed_by_all = [&](const Resource& one) {
    return free[one.kind].is_zero() && waiting_jobs_needing_.at(one.kind) == waiting_jobs_;
  };
  // What all need, the oldest needs too.
  return waiting_jobs_ == 0 ||
         (!unstarted.empty() && std::ranges::any_of(unstarted.begin()->second->shape, is_needed_by_all));
}

bool Books::are_all_waiting_jobs_larger_than(const Resources& free) const {
  constexpr std::int64_t short_queue = 64;
  const auto is_larger = [&](const auto& entry) {
    return free.count_of(entry.second->shape) < entry.second->next_tasks();
  };
  return waiting_jobs_ <= short_queue && std::ranges::count_if(unstarted, is_larger) == waiting_jobs_;
}

void Books::stop_waiting(Job& job, TaskCount count) {
  expect(count >= 0 && count <= job.waiting, "only tasks that wait stop waiting");
  if (!job.started) {
    job.started = true;
    if (job.recipient != nullptr) {
      unstarted.remove(job);
    }
  }
  job.waiting -= count;
  if (scheduler != nullptr) {
    scheduler->note_less_waiting(job);
  }
  if (job.waiting > 0) {
    job.recipient->waiting.note_part_taken(job);
    pods.note_part_taken(job);
  } else if (job.recipient != nullptr) {
    pods.remove(job);
    job.recipient->waiting.remove(job);
    count_waiting(job, -1);
    Recipient& recipient = *std::exchange(job.recipient, nullptr);
    for (auto open = recipient.offers.begin(); job.offered > 0 && open != recipient.offers.end(); ++open) {
      if (std::ranges::count(open->second->jobs, &job) != 0) {
        std::ranges::replace(open->second->jobs, &job, nullptr);
        note_offer(*open->second);
      }
    }
    job.offered = 0;
  }
  drop_if_done(job);
}

void Books::drop_if_done(Job& job) {
  if (job.waiting == 0 && job.running == 0) {
    jobs.erase(jobs.find(job.declared.job));
  }
}

void Books::hold(ShareLeaf& leaf, Agent& agent, const Resources& resources) {
  cluster.hold(agent, resources);
  quota.consume(leaf.quota, resources);
  if (resources.is_plain()) {
    tree.hold(leaf, resources);
  } else {
    tree.hold(leaf, resources.by_name());
  }
}

void Books::release(ShareLeaf& leaf, Agent& agent, const Resources& resources) {
  cluster.release(agent, resources);
  quota.restore(leaf.quota, resources);
  if (resources.is_plain()) {
    tree.release(leaf, resources);
  } else {
    tree.release(leaf, resources.by_name());
  }
}

OpenOffer& Books::open_offer(OfferId id, Recipient& recipient, Agent& agent) {
  if (spare_offers_.empty()) {
    spare_offers_.push_back(std::make_unique<OpenOffer>());
  }
  OpenOffer& open = *offers.emplace_hint(offers.end(), id, std::move(spare_offers_.back()))->second;
  spare_offers_.pop_back();
  open.offer.id = id;
  open.offer.agent = agent.id;
  open.offer.role = recipient.role;
  open.offer.user = recipient.user;
  open.agent = &agent;
  open.leaf = recipient.leaf;
  open.made = now;
  open.cycle = last_cycle;
  const auto id_of = [](const OpenOffer* other) { return other->offer.id; };
  agent.offers.insert(std::ranges::upper_bound(agent.offers, id, {}, id_of), &open);
  add_competitor(open, recipient);
  return open;
}

void Books::add_competitor(OpenOffer& offer, Recipient& recipient) {
  offer.recipients.push_back(&recipient);
  recipient.offers.emplace_hint(recipient.offers.end(), offer.offer.id, &offer);
}

void Books::remove_competitor(OpenOffer& offer, Recipient& recipient) {
  offer.recipients.erase(std::ranges::find(offer.recipients, &recipient));
  recipient.offers.erase(offer.offer.id);
}

void Books::note_offer(const OpenOffer& offer, bool closes) const {
  if (scheduler != nullptr) {
    scheduler->note_offer(offer, closes);
  }
}

void Books::add_to_offer(OpenOffer& offer, const Resources& resources) {
  expect(offer.agent->free.covers(resources), "only what is free is offered");
  offer.offer.resources += resources;
  hold(*offer.leaf, *offer.agent, resources);
}

void Books::earmark(OpenOffer& offer, Job& job, TaskCount count) {
  if (offer.jobs.empty() || offer.jobs.back() != &job) {
    offer.jobs.push_back(&job);
    offer.offer.jobs.push_back({job.declared.job, 0, job.partition});
  }
  offer.offer.jobs.back().count += count;
  job.offered += count;
  job.recipient->waiting.note_part_taken(job);
  pods.note_part_taken(job);
  expect(job.offered <= job.waiting, "offers are cut only for tasks that wait");
}

void Books::close_offer(OpenOffer& offer, const Resources& still_held) {
  if (still_held != offer.offer.resources) {
    expect(offer.offer.resources.covers(still_held), "an offer hands on only what it holds");
    release(*offer.leaf, *offer.agent, offer.offer.resources - still_held);
  }
  for (std::size_t i = 0; i < offer.jobs.size(); ++i) {
    if (offer.jobs[i] != nullptr) {
      offer.jobs[i]->offered -= offer.offer.jobs[i].count;
    }
  }
  note_offer(offer, /*closes=*/true);
  const OfferId id = offer.offer.id;
  for (Recipient* recipient : offer.recipients) {
    recipient->offers.erase(id);
  }
  offer.agent->offers.erase(std::ranges::find(offer.agent->offers, &offer));
  std::destroy_at(&offer);
  std::construct_at(&offer);
  spare_offers_.push_back(std::move(offers.extract(id).mapped()));
}

void Books::rescind(OpenOffer& offer, Recipient& recipient, Rescission::Reason reason, Effects& effects) {
  effects.rescinded.push_back({offer.offer.id, recipient.framework->id(), reason});
  if (offer.recipients.size() > 1) {
    remove_competitor(offer, recipient);
  } else {
    effects.closed.push_back(offer.offer.id);
    close_offer(offer);
  }
  review(recipient);
}

void Books::rescind(OpenOffer& offer, Rescission::Reason reason, Effects& effects) {
  const auto recipients = offer.recipients;
  for (Recipient* recipient : recipients) {
    rescind(offer, *recipient, reason, effects);
  }
}

Offer Books::published(const OpenOffer& offer) {
  Offer copy = offer.offer;
  for (const Recipient* recipient : offer.recipients) {
    copy.frameworks.push_back(recipient->framework->id());
  }
  return copy;
}

void Books::mark_outbid(Recipient& recipient, Agent& agent) {
  if (std::ranges::find(agent.outbid, &recipient) == agent.outbid.end()) {
    agent.outbid.push_back(&recipient);
    recipient.outbid_on.push_back(&agent);
  }
}

bool Books::clear_outbid(Recipient& recipient, Agent& agent) {
  return std::erase(agent.outbid, &recipient) != 0 && std::erase(recipient.outbid_on, &agent) != 0;
}

Task& Books::new_task(const TaskId& id, const Resources& of_one, TaskCount count, Recipient& recipient, Job* job,
                      Instant started) {
  const auto [entry, is_new] = tasks.try_emplace(id);
  expect(is_new, "a task is added once");
  Task& task = entry->second;
  task.id = id;
  task.held = of_one * count;
  task.count = count;
  task.recipient = &recipient;
  task.job = job;
  task.started = started;
  recipient.tasks.add(task);
  Ending& ending = tasks_by_end[task.expected_end()];
  if (ending.shape != of_one) {
    ending.shape = ending.groups.empty() ? of_one : Resources();
  }
  ending.groups.add(task);
  ending.count += count;
  if (job != nullptr) {
    job->running += count;
  }
  return task;
}

void Books::add_task(const TaskGroup& group, const UserId& payer, Recipient& recipient, Agent& agent, Job* job,
                     Instant started) {
  Task& task = new_task(group.task, group.resources, group.count, recipient, job, started);
  task.user = payer;
  task.agent = &agent;
  agent.tasks.add(task);
  if (scheduler != nullptr) {
    scheduler->note_task(task, /*ends=*/false);
  }
}

void Books::add_task(const TaskId& id, Launch launch) {
  Job& job = *launch.job;
  Task& task = new_task(id, job.shape, job.offered, *job.recipient, &job, now);
  task.user = job.user;
  task.spread = std::move(launch.spread);
}

void Books::end_task(Task& task) {
  if (scheduler != nullptr) {
    scheduler->note_task(task, /*ends=*/true);
  }
  ShareLeaf& leaf = *task.recipient->leaf;
  if (task.agent != nullptr) {
    release(leaf, *task.agent, task.held);
    task.agent->tasks.remove(task);
  } else {
    for (const Stretch& stretch : task.spread) {
      const Resources on_each = task.job->shape * stretch.on_each;
      cluster.for_each(stretch, [&](Agent& agent) { cluster.release(agent, on_each); });
    }
    quota.restore(leaf.quota, task.held);
    tree.release(leaf, task.held);
  }
  task.recipient->tasks.remove(task);
  const auto ending = tasks_by_end.find(task.expected_end());
  expect(ending != tasks_by_end.end(), "a running task is listed by its end");
  ending->second.groups.remove(task);
  ending->second.count -= task.count;
  if (ending->second.groups.empty()) {
    tasks_by_end.erase(ending);
  }
  if (task.job != nullptr) {
    expect(task.job->running >= task.count, "a job counts its running tasks");
    task.job->running -= task.count;
    drop_if_done(*task.job);
  }
  tasks.erase(tasks.find(task.id));
}

void Books::check_totals() const {
  absl::flat_hash_map<const Agent*, Resources> on_agent;
  absl::flat_hash_map<const ShareLeaf*, Resources> of_leaf;
  absl::flat_hash_map<const Job*, TaskCount> running;
  for (const auto& [id, task] : tasks) {
    on_agent[task.agent] += task.held;
    of_leaf[task.recipient->leaf] += task.held.by_name();
    running[task.job] += task.count;
  }
  for (const auto& [id, offer] : offers) {
    on_agent[offer->agent] += offer->offer.resources;
    of_leaf[offer->leaf] += offer->offer.resources.by_name();
  }
  for (const auto& [id, agent] : cluster.agents()) {
    expect(agent->held == on_agent[agent], "an agent holds its tasks and offers");
  }
  for (const auto& [id, framework] : frameworks) {
    for (const auto& [key, recipient] : framework.recipients) {
      expect(recipient.leaf->node->held == of_leaf[recipient.leaf], "a share counts its tasks and offers");
    }
  }
  for (const auto& [id, job] : jobs) {
    expect(job.running == running[&job], "a job counts its running tasks");
  }
}

}  // namespace fairledger::internal
