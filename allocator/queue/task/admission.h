#pragma once

#include "allocator/books/books.h"
#include "allocator/queue/task_fit.h"

namespace fairledger::internal {

// Admitting: whether the totals and the quota let a job start, wherever it would go. It lasts for one cycle.
class Admission {
 public:
  explicit Admission(Books& books) : books_(books), free_(books.cluster.free_by_name()) {}

  // Call it after each grant.
  void recount() { free_ = books_.cluster.free_by_name(); }
  const Resources& free() const { return free_; }

  // The quick test that most of a long queue fails.
  bool free_total_covers(const Job& job) const {
    const TaskCount tasks = job.next_tasks();
    return tasks > 0 &&
           std::ranges::all_of(job.shape, [&](const Resource& one) { return one.amount * tasks <= free_[one.kind]; });
  }

  // The most that quota lets the job take, or nothing if that cannot be enough. The guarantee stage admits only jobs
  // that lie within what is unmet.
  std::optional<Ceiling> allowance(const Job& job, const TaskFit& fit, Stage stage) const;

  // False if holding room for the job would only keep the cluster idle: its own limit stops it, or its framework is
  // refusing offers.
  bool deserves_reservation(Job& job) const;

 private:
  bool only_plain_kinds_are_free() const { return free_ == books_.cluster.pool(); }
  Resources free_in_reservations(const Recipient& recipient) const;

  Books& books_;
  Resources free_;  // by name
};

}  // namespace fairledger::internal
