#pragma once

#include "allocator/queue/task/admission.h"

namespace fairledger::internal {

// `queue.hold_nodes`: where a tenant below its share has a job that does not fit, what is free on the agent that is
// nearest to fitting it is kept from those whose turn comes later. It lasts for one cycle.
class NodeHolds {
 public:
  NodeHolds(Books& books, Admission& admission) : books_(books), admission_(admission) {}
  NodeHolds(const NodeHolds&) = delete;
  NodeHolds& operator=(const NodeHolds&) = delete;
  ~NodeHolds();

  // Whether this leaf may still hold anything in this cycle.
  bool is_open_to(const ShareLeaf& leaf) const;
  // The queue's jobs before `next`, or all if that is null, have been found not to fit. Returns whether agents are now
  // held for the first of them that could ever start.
  bool hold_for_job_before(const Job* next, IndexedQueue& queue, const ShareLeaf& leaf);
  // Whether the job would fit on an agent but for a hold.
  bool has_room_for(const Job& job) const;

 private:
  using Wanted = std::map<std::size_t, Resources>;  // by the agent's rank
  // What stays on an agent for the time being.
  struct Outlook {
    Resources staying;
    Instant next_change = never;
  };

  std::optional<Wanted> agents_for(Job& job);
  const Agent* nearest_agent(const Job& job, const Wanted& wanted);
  const Outlook& outlook_of(const Agent& agent);

  Books& books_;
  Admission& admission_;
  std::map<std::size_t, Resources> held_;
  std::set<const ShareLeaf*> served_;
  std::map<const IndexedQueue*, QueuePlace> searched_;
  absl::node_hash_map<std::size_t, Outlook> outlooks_;
};

}  // namespace fairledger::internal
