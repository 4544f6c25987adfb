#include "allocator/queue/slurm/preemption.h"

namespace fairledger::slurm {
namespace {

PreemptMode mode_against(const Rules& rules, const Terms& attacker, const Terms& victim) {
  if (rules.preempt_by == Rules::PreemptBy::qos) {
    const bool may = attacker.qos->preempts.contains(victim.qos_name.text()) &&
                     attacker.qos->preemption_depth > victim.qos->preemption_depth;
    return may ? victim.qos->preempt_mode.value_or(rules.preempt_mode) : PreemptMode::off;
  }
  const bool may = attacker.partition->tier > victim.partition->tier;
  return may ? victim.partition->preempt_mode.value_or(rules.preempt_mode) : PreemptMode::off;
}

// Lowest QOS or tier first, then the smallest, then the oldest. A job with tasks that still wait is spared.
std::vector<Victim> candidates_on(Indexes& indexes, const Terms& attacker, const NodeSet& nodes, Instant now) {
  const Rules& rules = indexes.rules;
  std::map<std::tuple<std::int64_t, TaskCount, internal::QueuePlace>, Victim> sorted;
  nodes.for_each([&](NodeIndex node) {
    for (internal::Task* task : indexes.nodes.agent(node).tasks) {
      if (task->job == nullptr || task->job->waiting > 0) {
        continue;
      }
      internal::Job& job = *task->job;
      const Terms& terms = indexes.limits.terms_of(job.declared, job.user);
      const PreemptMode mode = mode_against(rules, attacker, terms);
      if (mode != PreemptMode::off && task->started + terms.qos->exempt_time.value_or(rules.exempt_time) <= now) {
        const std::int64_t standing =
            rules.preempt_by == Rules::PreemptBy::qos ? terms.qos->priority : terms.partition->tier;
        const std::tuple key(standing, std::max<TaskCount>(job.declared.nodes, 1), job.place);
        sorted.try_emplace(key, Victim{&job, mode}).first->second.tasks.push_back(task);
      }
    }
  });
  std::vector<Victim> victims;
  victims.reserve(sorted.size());
  for (auto& [key, victim] : sorted) {
    victims.push_back(std::move(victim));
  }
  return victims;
}

// What would be free without some jobs.
class Clearing {
 public:
  Clearing(Nodes& nodes, const JobClass& likes, const NodeSet& usable)
      : nodes_(nodes), likes_(likes), with_room_(nodes.with_room_for(*likes.need) & usable) {}

  void change(const Victim& victim, bool goes) {
    for (const internal::Task* task : victim.tasks) {
      const internal::Agent& agent = *task->agent;
      Resources& held = held_.try_emplace(agent.rank, agent.held).first->second;
      held = goes ? held - task->held : held + task->held;
      with_room_.set(agent.rank, (agent.total - held).covers(likes_.need->amounts));
    }
  }

  bool is_enough() const {
    return suffices(likes_.shape, with_room_, [&](NodeIndex node) {
      return held_.contains(node) ? nodes_.agent(node).total - held_.at(node) : nodes_.agent(node).free;
    });
  }

 private:
  const Nodes& nodes_;
  const JobClass& likes_;
  NodeSet with_room_;
  absl::flat_hash_map<NodeIndex, Resources> held_;
};

}  // namespace

bool may_preempt(const Rules& rules, const Terms& terms) {
  if (rules.preempt_by == Rules::PreemptBy::partition) {
    const auto is_lower = [&](const auto& other) { return other.second.tier < terms.partition->tier; };
    return terms.partition->tier > Partition().tier || std::ranges::any_of(rules.partitions, is_lower);
  }
  return rules.preempt_by == Rules::PreemptBy::qos && !terms.qos->preempts.empty();
}

std::vector<Victim> choose_victims(Indexes& indexes, const JobClass& likes, const NodeSet& usable, Instant now) {
  std::vector<Victim> victims = candidates_on(indexes, *likes.terms, usable & likes.need->large_enough, now);
  Clearing clearing(indexes.nodes, likes, usable);
  std::size_t gone = 0;
  while (!clearing.is_enough()) {
    if (gone == victims.size()) {
      return {};
    }
    clearing.change(victims[gone++], /*goes=*/true);
  }
  std::vector<Victim> needed;
  while (gone > 0) {
    Victim& victim = victims[--gone];
    clearing.change(victim, /*goes=*/false);
    if (!clearing.is_enough()) {
      clearing.change(victim, /*goes=*/true);
      needed.push_back(std::move(victim));
    }
  }
  return needed;
}

void preempt(internal::Books& books, const Victim& victim, const JobId& by, Effects& effects) {
  const std::optional<Duration>& delay = books.slurm->rules().requeue_delay;
  const bool is_requeued = victim.mode == PreemptMode::requeue && delay;
  effects.preempted.push_back({victim.job->declared.job, victim.job->declared.framework, by,
                               is_requeued ? std::optional(books.now + *delay) : std::nullopt});
  internal::Recipient& recipient = *victim.tasks.front()->recipient;
  std::vector<internal::Task*> tasks;
  std::ranges::copy_if(recipient.tasks, std::back_inserter(tasks),
                       [&](const internal::Task* task) { return task->job == victim.job; });
  std::ranges::sort(tasks, {}, &internal::Task::id);
  for (internal::Task* task : tasks) {
    effects.dropped.push_back(task->id);
    books.end_task(*task);
  }
  books.review(recipient);
}

}  // namespace fairledger::slurm
