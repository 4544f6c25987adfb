#pragma once

#include <memory>

#include "allocator/queue/slurm/waiting.h"

namespace fairledger::slurm {

// What follows from the books and the rules, kept up to date so that a pass need not look at every job and node.
struct Indexes {
  Indexes(internal::Books& books, const Rules& rules, DecayedUsage& usage);

  // Some tasks of the job, or an offer for them, begin or cease to count against the limits.
  void count(const internal::Job& job, const internal::Agent& agent, const Resources& held, Instant start, int sign);
  bool is_counted(const internal::Job& job) const { return parts_counted.contains(&job); }

  const Rules& rules;
  Nodes nodes;
  Limits limits;
  WaitingJobs waiting;
  absl::flat_hash_map<const internal::Job*, std::int64_t> parts_counted;
};

// The state of Slurm's scheduler. The books have one while it is their policy's, and tell it of each change.
class Queue {
 public:
  explicit Queue(internal::Books& books);

  void note_policy_change();
  void note_agent_change(bool is_only_draining);
  void note_holding_change(const internal::Agent& agent);
  void note_job(internal::Job& job);
  void note_less_waiting(internal::Job& job);
  void note_task(const internal::Task& task, int sign);

  const Rules& rules() const { return *rules_; }
  // Built at the first call after the agents or the policy have changed.
  Indexes& indexes();

  DecayedUsage usage;
  Instant last_backfill;

 private:
  void bill(const internal::Task& task, int sign);

  internal::Books& books_;
  std::shared_ptr<const Rules> rules_;
  std::unique_ptr<Indexes> indexes_;
};

}  // namespace fairledger::slurm
