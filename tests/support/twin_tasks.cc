#include <algorithm>

#include "tests/support/twin.h"

namespace fairledger::test {

Resources Twin::shape_of(const State::Job& job) const {
  Resources shape = job.declared.resources;
  const Resources unit =
      policy_.offers.chunk.mode == Chunk::Mode::task ? policy_.unit_of(job.declared.role) : Resources();
  TaskCount units = 1;
  while (std::ranges::any_of(unit, [&](const Resource& part) { return part.amount * units < shape[part.kind]; })) {
    ++units;
  }
  return max(shape, unit * units);
}

TaskCount Twin::next_tasks(const State::Job& job) const {
  TaskCount left = job.waiting;
  for (const State::OpenOffer& open : offers_) {
    for (const JobTasks& cut_for : open.offer.jobs) {
      left -= cut_for.job == job.declared.job ? cut_for.count : 0;
    }
  }
  return std::clamp<TaskCount>(left, 0, job.declared.gang ? job.waiting : 1);
}

TaskCount Twin::slots(const State::Job& job, const Resources& free) const {
  return free.usable_by(job.declared.role, frameworks_.at(job.declared.framework).declared.revocable)
      .by_name()
      .count_of(shape_of(job));
}

bool Twin::can_ever_start(const State::Job& job) const {
  std::vector<AgentId> agents = agent_order();
  std::ranges::sort(agents, {},
                    [&](const AgentId& id) { return std::pair(-slots(job, free_on(id, {})), agents_.at(id).total); });
  std::vector<Held> held;
  const bool task_mode = policy_.offers.chunk.mode == Chunk::Mode::task;
  const Resources unit = policy_.unit_of(job.declared.role);
  TaskCount missing = job.declared.gang ? job.waiting : 1;
  for (const AgentId& agent : agents) {
    const Resources usable = room(who(job), free_on(agent, held), held);
    const Resources offer = task_mode || unit.empty() ? usable : in_units(usable, usable.by_name(), unit, {});
    const TaskCount count = std::min(missing, slots(job, offer));
    if (count > 0 && (!task_mode || std::ssize(held) < policy_.offers.max_per_cycle.value_or(INT64_MAX))) {
      held.push_back({who(job), agent, usable.pick(in_whole_units(shape_of(job) * count, unit))});
      missing -= count;
    }
  }
  return missing == 0;
}

// How many of the job's tasks fit once all that is expected to end by `time` has ended.
TaskCount Twin::slots_by(const State::Job& job, Instant time, const std::vector<Held>& held) const {
  std::vector<Held> left = held;
  std::erase_if(left, [&](const Held& holding) { return holding.expected_end <= time; });
  TaskCount count = 0;
  for (const auto& [id, agent] : agents_) {
    count += slots(job, free_on(id, left));
  }
  return count;
}

bool Twin::try_job(const State::Job& job, Promise* promise) {
  const Who owner = who(job);
  const Instant end = expected_end(job.declared.job, now_);
  const bool outlasts = promise != nullptr && (end == never || end > promise->time);
  std::vector<Held> held = holdings();
  std::vector<Held> lasting = promise == nullptr ? std::vector<Held>() : promise->lasting;
  std::set<AgentId> agents_had;
  for (const State::OpenOffer& open : offers_) {
    if (open.offer.id >= first_draft_ && open.offer.frameworks.front() == owner.framework) {
      agents_had.insert(open.offer.agent);
    }
  }
  const std::int64_t cap = policy_.offers.max_per_cycle.value_or(INT64_MAX);
  TaskCount missing = next_tasks(job);
  std::vector<AgentId> agents = agent_order();
  if (missing > 1 && missing > cap - std::ssize(agents_had)) {
    std::ranges::stable_sort(agents, {}, [&](const AgentId& id) { return -slots(job, free_on(id, held)); });
  }
  std::vector<std::pair<Held, TaskCount>> placed;
  for (const AgentId& agent : agents) {
    const Resources usable = room(owner, free_on(agent, held), held);
    TaskCount count =
        agents_had.contains(agent) || std::ssize(agents_had) < cap ? std::min(missing, slots(job, usable)) : 0;
    const auto portion = [&] { return Held{owner, agent, usable.pick(shape_of(job) * count), never}; };
    const auto puts_off = [&] {
      std::vector<Held> with = lasting;
      with.push_back(portion());
      return slots_by(*promise->job, now_, with) < promise->slots;
    };
    while (count > 0 && outlasts && puts_off()) {
      --count;
    }
    if (count > 0 && (draft_of(owner, agent) != nullptr || !is_filtered(owner, agent, portion().resources))) {
      placed.emplace_back(portion(), count);
      held.push_back(portion()), lasting.push_back(portion()), agents_had.insert(agent);
      missing -= count;
    }
  }
  if (missing > 0 || placed.empty()) {
    return false;
  }
  for (const auto& [portion, count] : placed) {
    auto& jobs = grant(owner, portion.agent, portion.resources).jobs;
    (jobs.empty() || jobs.back().job != job.declared.job ? jobs.emplace_back(JobTasks{job.declared.job}) : jobs.back())
        .count += count;
  }
  count_grant(owner);
  if (outlasts) {
    promise->lasting = lasting;
  }
  return true;
}

// Returns the job that gets the reservation.
const AllocatorState::Job* Twin::start_overdue() {
  for (const State::Job& job : jobs_) {
    const Who owner = who(job);
    const bool is_overdue = !job.started && job.waiting > 0 && job.submitted + policy_.offers.reserve_after <= now_;
    if (!is_overdue || is_offered(job) || !wants_offers(owner) ||
        std::ranges::count(filters_, owner, &Filter::who) != 0 || !can_ever_start(job)) {
      continue;
    }
    Resources need = shape_of(job) * next_tasks(job);
    for (const auto& [id, agent] : agents_) {
      const Resources usable =
          free_on(id, holdings()).usable_by(owner.role, frameworks_.at(owner.framework).declared.revocable);
      need -= (usable - usable.plain_part()).by_name();
    }
    const bool limits_allow = std::ranges::all_of(
        need, [&](const Resource& r) { return r.amount <= under_limits(owner.role, r.kind, holdings()); });
    if (limits_allow && !try_job(job, nullptr) && !holdings().empty()) {
      return &job;
    }
  }
  return nullptr;
}

bool Twin::is_offered(const State::Job& job) const {
  return std::ranges::any_of(offers_, [&](const State::OpenOffer& open) {
    return std::ranges::count(open.offer.jobs, job.declared.job, &JobTasks::job) != 0;
  });
}

bool Twin::is_within_guarantee(const State::Job& job) const {
  bool draws_on_it = false;
  for (const auto& [name, amount] : shape_of(job) * next_tasks(job)) {
    const Amount unmet = claim(job.declared.role, name, holdings());
    if (is_guaranteed(job.declared.role, name) && amount > unmet) {
      return false;
    }
    draws_on_it |= !unmet.is_zero();
  }
  return draws_on_it;
}

Twin::Promise Twin::promise_to(const State::Job& job) const {
  const std::vector<Held> held = holdings();
  Promise promise{&job, slots_by(job, now_, held) >= next_tasks(job) ? now_ : never};
  for (const Held& holding : held) {
    if (holding.expected_end > now_ && slots_by(job, holding.expected_end, held) >= next_tasks(job)) {
      promise.time = std::min(promise.time, holding.expected_end);
    }
  }
  std::ranges::copy_if(held, std::back_inserter(promise.lasting),
                       [&](const Held& holding) { return holding.expected_end > promise.time; });
  promise.slots = std::min(next_tasks(job), slots_by(job, promise.time, held));
  return promise;
}

void Twin::place_tasks() {
  const State::Job* const reserved = start_overdue();
  for (const bool guarantee_stage : {true, false}) {
    std::optional<Promise> promise =
        reserved == nullptr || guarantee_stage ? std::nullopt : std::optional(promise_to(*reserved));
    Promise* const to_keep = promise ? &*promise : nullptr;
    std::set<const State::Job*> passed{reserved};  // one that does not fit is not tried again in this stage
    const auto serve = [&](const Competitors& competitors) {
      return std::ranges::any_of(jobs_, [&](const State::Job& job) {
        if (job.waiting == 0 || passed.contains(&job) || std::ranges::count(competitors, who(job)) == 0) {
          return false;
        }
        const bool served = (!guarantee_stage || is_within_guarantee(job)) && try_job(job, to_keep);
        passed.insert(served ? nullptr : &job);
        return served;
      });
    };
    while (std::ranges::any_of(order(), serve)) {
    }
  }
}

}  // namespace fairledger::test
