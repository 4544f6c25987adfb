#pragma once

#include "allocator/queue/suitability.h"
#include "allocator/queue/task_fit.h"

namespace fairledger::internal {

// The earliest time at which a job that has waited long will fit, going by the time limits of what runs, and how much
// other jobs may take until then without putting that off. It lasts for one cycle.
class Reservation {
 public:
  Reservation(Books& books, const Job& job);

  Instant time() const { return time_; }
  // The longest that a job which starts now may run, to be gone again in time.
  Duration horizon() const { return time_ == never ? Duration::max() - Duration(1) : time_ - books_.now; }
  bool is_over_in_time(const Job& job) const { return job.expected_length() <= horizon(); }

  // The reserved job's tasks that would fit by then, beyond those that it needs.
  TaskCount surplus() const { return surplus_; }
  // Whether that is plainly too few for these tasks, each of which would cost at least one.
  bool rules_out(const Resources& shape, TaskCount count) const {
    return is_countable_ && count > surplus_ && shape.covers(fit_.shape());
  }
  // How many of them are lost if `taken` on the agent is still held by then.
  TaskCount cost(const Agent& agent, const Resources& taken) const;
  // Before `taken` is granted, on each agent that this one stands for, to a job that `outlasts` the reservation, or
  // that is over by then.
  void note_grant(Agent& agent, const Resources& taken, bool outlasts);

 private:
  const Resources& forecast_of(const Agent& agent) const {
    return agent.forecast_number == number_ ? agent.forecast : agent.free;
  }
  TaskCount slots_on(const Agent& agent, const Resources& free) const {
    return std::min(fit_.slots(free), suitability_.most_on(agent));
  }
  Resources& own_forecast(Agent& agent) const;
  void foresee(const Books::Ending& ending);
  void foresee_release(Agent& agent, const Resources& released);

  Books& books_;
  TaskFit fit_;
  Suitability suitability_;
  std::uint64_t number_;
  Instant time_;
  TaskCount surplus_;
  bool is_countable_;  // slots simply add up, with no agent to be looked at
};

}  // namespace fairledger::internal
