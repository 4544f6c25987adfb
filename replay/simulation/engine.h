#pragma once

#include "allocator/queue/direct_launch.h"
#include "ledger/journaling_allocator.h"

namespace fairledger::model {

// The allocator of a simulation, with or without a journal, and the simulated clock.
class Engine {
 public:
  Engine(const AllocatorState& start, JournalingAllocator* journal) : own_(start), journal_(journal) {}

  Effects apply(const Event& event) {
    changed_at = std::min(changed_at, now);
    return journal_ == nullptr ? own_.apply(now, event) : value_or_throw(journal_->apply(now, event));
  }
  Cycle cycle() {
    changed_at = never;
    return journal_ == nullptr ? own_.cycle(now) : value_or_throw(journal_->cycle(now));
  }
  // A cycle with no journal and no offers, as DirectLaunch makes it.
  void launch(absl::FunctionRef<TaskId(const JobId&, TaskCount)> start) {
    changed_at = never;
    internal::DirectLaunch::cycle(own_, now, [&](const JobId& job, TaskCount count) {
      changed_at = now;  // as the accept of its offer would have done
      return start(job, count);
    });
  }
  Effects launch_by_node(internal::Launcher launcher) {
    changed_at = never;
    return internal::DirectLaunch::cycle_by_launcher(
        own_, now, [&](const JobTasks& tasks, const Resources& given, Accept& accept) {
          changed_at = now;
          launcher(tasks, given, accept);
        });
  }
  bool has_journal() const { return journal_ != nullptr; }

  const Allocator& allocator() const { return journal_ == nullptr ? own_ : journal_->allocator(); }

  Instant now = earliest_time;
  Instant changed_at = never;  // the first event since the last cycle

 private:
  Allocator own_;
  JournalingAllocator* journal_;
};

}  // namespace fairledger::model
