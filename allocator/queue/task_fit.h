#pragma once

#include "allocator/books/books.h"

namespace fairledger::internal {

// How the tasks of one waiting job fit into free resources.
class TaskFit {
 public:
  // With `in_units`, each task takes whole units of its role, as it does in task mode.
  TaskFit(const Job& job, bool in_units);

  // What one task takes, by name.
  const Resources& shape() const { return rounded_.empty() ? job_.shape : rounded_; }
  // What the tasks that must start together take, by name.
  Resources next_need() const;
  // The part of `free` that the job's role and framework may use within `allowance`.
  Resources room(const Resources& free, const Ceiling& allowance) const;
  // How many tasks fit in that.
  TaskCount slots(const Resources& free) const {
    return free.is_plain() ? std::min(free.count_of(shape()), max_tasks_of_a_job) : slots_within(free, {});
  }
  TaskCount slots(const Resources& free, const Ceiling& allowance) const {
    return allowance.empty() ? slots(free) : slots_within(free, allowance);
  }
  // The kinds that `count` tasks take out of it.
  Resources take(const Resources& free, const Ceiling& allowance, TaskCount count) const;

 private:
  TaskCount slots_within(const Resources& free, const Ceiling& allowance) const;

  const Job& job_;
  Resources rounded_;
};

// Whether the policy would let the waiting job start if the cluster were otherwise empty.
bool can_ever_start(Books& books, Job& job);

}  // namespace fairledger::internal
