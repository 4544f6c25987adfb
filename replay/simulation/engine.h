#pragma once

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
  const Allocator& allocator() const { return journal_ == nullptr ? own_ : journal_->allocator(); }

  Instant now = earliest_time;
  Instant changed_at = never;  // the first event since the last cycle

 private:
  Allocator own_;
  JournalingAllocator* journal_;
};

}  // namespace fairledger::model
