#include "allocator/queue/slurm/preemption.h"
#include "allocator/queue/grants.h"

namespace fairledger::slurm {

using site::PreemptMode;
using site::Rules;
using site::Terms;

namespace {

PreemptMode mode_against(const Rules& rules, const Terms& attacker, const Terms& victim) {
  if (rules.preempt_by == Rules::PreemptBy::qos) {
    const bool may = attacker.qos->preempts.contains(victim.qos_name) &&
                     attacker.qos->preemption_depth > victim.qos->preemption_depth;
    return may ? victim.qos->preempt_mode.value_or(rules.preempt_mode) : PreemptMode::off;
  }
  const bool may = attacker.partition->tier > victim.partition->tier;
  return may ? victim.partition->preempt_mode.value_or(rules.preempt_mode) : PreemptMode::off;
}

Instant end_of_exemption(const Rules& rules, const site::Run& run) {
  return run.started + run.terms->qos->exempt_time.value_or(rules.exempt_time);
}

bool may_be_preempted(const Rules& rules, const Terms& attacker, const site::Run& run, Instant now) {
  return run.job != nullptr && run.terms->is_preemptible &&
         mode_against(rules, attacker, *run.terms) != PreemptMode::off && end_of_exemption(rules, run) <= now;
}

// Lowest QOS or tier first, then the smallest, then the oldest. A job with tasks that still wait is spared.
std::vector<Victim> candidates_on(internal::Books& books, site::State& site, const Terms& attacker,
                                  const NodeSet& nodes) {
  const Rules& rules = site.rules();
  std::map<std::tuple<std::int64_t, TaskCount, internal::QueuePlace>, Victim> sorted;
  nodes.for_each([&](NodeIndex node) {
    for (const site::Part* part : site.nodes()[node].parts) {
      const site::Run& run = *part->run;
      const Terms& terms = *run.terms;
      if (!may_be_preempted(rules, attacker, run, books.now)) {
        continue;
      }
      if (internal::Job& job = books.jobs.at(run.id); job.waiting == 0) {
        const std::int64_t standing =
            rules.preempt_by == Rules::PreemptBy::qos ? terms.qos->priority : terms.partition->tier;
        const std::tuple key(standing, std::max<TaskCount>(job.declared.nodes, 1), job.place);
        const Duration grace = rules.preempt_by == Rules::PreemptBy::qos ? terms.qos->grace : terms.partition->grace;
        sorted.try_emplace(key, Victim{&job, mode_against(rules, attacker, terms), end_of_exemption(rules, run), grace})
            .first->second.parts.push_back(part);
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
  Clearing(site::Nodes& nodes, const JobClass& jobs, const NodeSet& usable)
      : nodes_(nodes), jobs_(jobs), with_room_(nodes.with_room_for(*jobs.need) & usable) {}

  void change(const Victim& victim, bool goes) {
    for (const site::Part* part : victim.parts) {
      site::Amounts& held = held_.try_emplace(part->node, nodes_[part->node].held).first->second;
      goes ? held -= part->amounts : held += part->amounts;
      with_room_.set(part->node, jobs_.need->fits_in(free_on(part->node)));
    }
  }

  bool is_enough() const { return suffices(jobs_, with_room_, std::bind_front(&Clearing::free_on, this)); }

 private:
  site::Amounts free_on(NodeIndex node) const {
    return held_.contains(node) ? nodes_[node].capacity - held_.at(node) : nodes_[node].free;
  }

  const site::Nodes& nodes_;
  const JobClass& jobs_;
  NodeSet with_room_;
  absl::flat_hash_map<NodeIndex, site::Amounts> held_;
};

}  // namespace

Preemptible::Cleared& Preemptible::cleared_for(const Terms& attacker) {
  const auto [place, is_new] = by_attacker_.try_emplace({attacker.qos, attacker.partition->tier});
  if (Cleared& cleared = place->second; is_new) {
    site_.nodes_with_preemptible_work().for_each([&](NodeIndex index) {
      const site::Nodes::Node& node = site_.nodes()[index];
      site::Amounts held = node.held;
      for (const site::Part* part : node.parts) {
        if (may_be_preempted(site_.rules(), attacker, *part->run, books_.now)) {
          held -= part->amounts;
        }
      }
      if (held.parts != node.held.parts) {
        cleared.free.emplace_back(index, node.capacity - held);
      }
    });
  }
  return place->second;
}

bool Preemptible::could_make_room(const JobClass& jobs, const NodeSet& usable) {
  if (!jobs.terms->may_preempt || !site_.nodes_with_preemptible_work().meets(usable)) {
    return false;
  }
  Cleared& cleared = cleared_for(*jobs.terms);
  const auto [place, is_new] = cleared.with_room.try_emplace(jobs.need.get());
  NodeSet& with_room = place->second;
  for (auto each = cleared.free.begin(); is_new && each != cleared.free.end(); ++each) {
    with_room.set(each->first, jobs.need->fits_in(each->second));
  }
  return with_room.meets(usable) &&
         (jobs.shape.nodes <= 1 ||
          (with_room | site_.nodes().with_room_for(*jobs.need)).has_in_common(usable, jobs.shape.nodes));
}

std::vector<Victim> choose_victims(internal::Books& books, site::State& site, const JobClass& jobs,
                                   const NodeSet& usable) {
  std::vector<Victim> victims =
      candidates_on(books, site, *jobs.terms, usable & jobs.need->large_enough() & site.nodes_with_preemptible_work());
  Clearing clearing(site.nodes(), jobs, usable);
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

void preempt(internal::Books& books, const Rules& rules, const Victim& victim, const JobId& by, Effects& effects) {
  const std::optional<Duration>& delay = rules.requeue_delay;
  const bool is_requeued = victim.mode == PreemptMode::requeue && delay;
  effects.preempted.push_back({victim.job->declared.job, victim.job->declared.framework, by,
                               is_requeued ? std::optional(books.now + *delay) : std::nullopt});
  const auto& on_node = books.cluster.at_index(victim.parts.front()->node).tasks;
  internal::Recipient& recipient = *(*std::ranges::find(on_node, victim.job, &internal::Task::job))->recipient;
  drop_tasks_of(books, *victim.job, recipient, effects);
}

}  // namespace fairledger::slurm
