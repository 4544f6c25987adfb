#pragma once

#include <vector>

#include "allocator/offers/drafts.h"
#include "allocator/queue/task/reservation.h"

namespace fairledger::internal {

// Placing: on which agents a job's next tasks go.

// Tasks of one job on one agent, and as many on each of the next like agents.
struct Portion {
  Agent* agent;
  TaskCount count;
  Resources resources;
  std::size_t width = 1;
  Job* member = nullptr;  // whose they are, where a group is placed
};
using Placement = std::vector<Portion>;

// Takes the first agents that have room, in the cycle's order. It changes nothing in the books.
class FirstFit {
 public:
  // The tasks must stay within `allowance`, and must not put `reservation` off, which may be null.
  FirstFit(const Books& books, const Drafts& drafts, const Job& job, const TaskFit& fit, Ceiling allowance,
           const Reservation* reservation);

  // Call it once. Returns whether all tasks were placed. The search begins at `first_agent`, which moves up to the
  // first agent that has room.
  bool place(std::size_t& first_agent, Placement& placement);
  // What the reservation can still spare. The members of a group hand it on.
  TaskCount& surplus() { return surplus_; }

 private:
  std::vector<Agent*> roomiest_first(Cluster::Having having) const;
  void fill(Agent& agent, Placement& placement);
  std::size_t fill_from(Agent& agent, std::size_t skipped, Placement& placement);
  TaskCount reserved_slots_lost(const Agent& agent, TaskCount count) const;
  TaskCount most_beside_reservation(const Agent& agent, TaskCount too_many) const;

  const Books& books_;
  const Drafts& drafts_;
  const Recipient& recipient_;
  const TaskFit& fit_;
  Suitability suitability_;
  const Reservation* reservation_;
  // What is left to use up.
  TaskCount missing_;
  Ceiling allowance_;
  std::int64_t agents_left_;
  TaskCount surplus_;
};

}  // namespace fairledger::internal
