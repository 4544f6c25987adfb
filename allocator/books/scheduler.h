#pragma once

#include <absl/functional/function_ref.h>
#include <optional>
#include "allocator/books/entities.h"
#include "allocator/state.h"
#include "allocator/trace.h"

namespace fairledger::internal {

class Drafts;

// Takes the place of an offer and its answer. It adds the tasks that hold all of `given` to the accept.
using Launcher = absl::FunctionRef<void(const JobTasks& tasks, const Resources& given, Accept& accept)>;

// A scheduler that keeps a state of its own beside the books, which tell it of each change.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual void note_policy_change() = 0;
  // After it came or changed, or before it goes.
  virtual void note_agent(const Agent& agent, bool goes) = 0;
  virtual void note_job(Job& job) = 0;
  virtual void note_less_waiting(Job& job) = 0;
  virtual void note_task(const Task& task, bool ends) = 0;
  // After it was made or lost its job, or before it closes.
  virtual void note_offer(const OpenOffer& offer, bool closes) = 0;
  virtual void save(AllocatorState& state) = 0;

  // `cycle` gains what it preempts and plans. With a launcher, jobs start at once, and it makes no offers.
  virtual void schedule(Drafts& drafts, Cycle& cycle, std::optional<Launcher> launcher = {}) = 0;
  // These four are as the allocator's of the same names.
  virtual Instant next_deadline() = 0;
  virtual bool can_ever_start(Job& job) = 0;
  virtual std::string why_never_starts(Job& job) = 0;
  virtual Priority priority_of(const JobSubmitted& job, const UserId& user, Instant submitted) = 0;
  virtual bool is_at_a_limit(Job& job) = 0;
};

}  // namespace fairledger::internal
