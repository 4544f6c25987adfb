#include "allocator/queue/slurm/queue.h"

namespace fairledger::slurm {

Indexes::Indexes(internal::Books& books, const Rules& rules, DecayedUsage& usage)
    : rules(rules), nodes(books, rules), limits(rules), waiting(books, rules, usage, nodes, limits) {
  for (const auto& [id, task] : books.tasks) {
    if (task.job != nullptr) {
      count(*task.job, *task.agent, task.held, task.started, +1);
    }
  }
}

void Indexes::count(const internal::Job& job, const internal::Agent& agent, const Resources& held, Instant start,
                    int sign) {
  const Terms& terms = limits.terms_of(job.declared, job.user);
  if (terms.counters.empty()) {
    return;
  }
  limits.count(terms, agent.id, held.by_name(), planned_end(rules, &job, start), sign);
  std::int64_t& parts = parts_counted[&job];
  parts += sign;
  if (parts == (sign > 0 ? 1 : 0)) {
    Limits::count_job(terms, sign);
  }
  if (parts == 0) {
    parts_counted.erase(&job);
  }
}

Queue::Queue(internal::Books& books) : books_(books) { note_policy_change(); }

void Queue::note_policy_change() {
  if (rules_ != nullptr) {
    usage.stop_all(books_.now, rules_->priority);
  }
  indexes_.reset();
  rules_ = books_.policy.slurm;
  for (auto& [id, job] : books_.jobs) {
    note_job(job);
  }
  for (const auto& [id, task] : books_.tasks) {
    bill(task, +1);
  }
}

void Queue::note_agent_change(bool is_only_draining) {
  if (indexes_ != nullptr && is_only_draining) {
    indexes_->nodes.note_draining_change();
  } else {
    indexes_.reset();
  }
}

void Queue::note_holding_change(const internal::Agent& agent) {
  if (indexes_ != nullptr) {
    indexes_->nodes.note_holding_change(agent);
  }
}

// A user counts in the fair share's ranks from their first job on.
void Queue::note_job(internal::Job& job) {
  usage.place_of(job.declared.role, job.user, rules_->partition_of(job.declared), books_.now);
  if (indexes_ != nullptr && job.waiting > 0) {
    indexes_->waiting.add(job);
  }
}

void Queue::note_less_waiting(internal::Job& job) {
  if (indexes_ != nullptr) {
    indexes_->waiting.review(job);
  }
}

void Queue::bill(const internal::Task& task, int sign) {
  const JobSubmitted jobless{.role = task.recipient->role};
  const JobSubmitted& job = task.job == nullptr ? jobless : task.job->declared;
  const Amount rate = usage_rate(*rules_, job, task.user, task.held.by_name(), 1);
  const std::size_t place = usage.place_of(job.role, task.user, rules_->partition_of(job), books_.now);
  usage.change_rate(place, Int128{rate.thousandths()} * sign, books_.now, rules_->priority);
}

void Queue::note_task(const internal::Task& task, int sign) {
  bill(task, sign);
  note_holding_change(*task.agent);
  if (indexes_ != nullptr && task.job != nullptr) {
    indexes_->count(*task.job, *task.agent, task.held, task.started, sign);
  }
}

Indexes& Queue::indexes() {
  if (indexes_ == nullptr) {
    indexes_ = std::make_unique<Indexes>(books_, *rules_, usage);
  }
  return *indexes_;
}

}  // namespace fairledger::slurm
