#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "allocator/decision.h"
#include "allocator/event.h"
#include "allocator/state.h"
#include "allocator/trace.h"

namespace fairledger {

namespace internal {
class Books;
class DirectLaunch;
}  // namespace internal

// The rules: events in, offers out. It has no clock, I/O or threads, and the same calls give the same results on any
// build. docs/allocation.md states the rules. One thread at a time may call it.
//
// A call that throws a bad_input Error has changed nothing. Time never runs backwards from one call to the next.
class Allocator {
 public:
  // By name.
  struct Holding {
    Resources used;
    Resources offered;
  };

  explicit Allocator(const AllocatorState& state = {});
  Allocator(Allocator&&) noexcept;
  Allocator& operator=(Allocator&&) noexcept;
  ~Allocator();

  Effects apply(Instant time, const Event& event);
  // From now on it decides as that version did, so that earlier cycles can be made again.
  void follow_rules(std::uint32_t version);

  // Takes back the offers that have timed out, and offers what is free. A trace changes no decision.
  Cycle cycle(Instant time, Trace* trace = nullptr, CycleLimit limit = {});
  // In proportion to the agents and jobs, and more than a cycle of any usual policy takes.
  CycleLimit usual_limit() const;
  // The offers that cycle() would make now under another policy with the same levels. Time moves on to `time`, and
  // nothing else changes. It costs about what the cycle would, unless that would take offers back.
  std::vector<Offer> preview(Instant time, const Policy& other, CycleLimit limit = {});

  // If not, a cycle has nothing to offer under any policy, unless it takes offers back.
  bool may_offer() const;

  // When a cycle could next decide otherwise though no event came: a filter ends, an offer times out, or a job has
  // waited `offers.reserve_after_s`; under Slurm's scheduler, when backfill or new priorities are due, or a reservation
  // begins or ends. `never` if there is no such time.
  Instant next_deadline() const;

  // Whether the policy would let this waiting job start if the cluster were otherwise empty.
  bool can_ever_start(const JobId& job) const;

  // For a job that a cycle in task mode has left waiting. It costs a look at each agent.
  Obstacle why_waits(const JobId& job) const;
  // Whether the job's constraints let it run on the agent.
  bool suits(const AgentId& agent, const JobSubmitted& job) const;

  // Under Slurm's scheduler, the rule by which it cannot. Otherwise empty.
  std::string why_never_starts(const JobId& job) const;
  // What Slurm's scheduler would give such a job at `time`, if nothing happened until then. Nothing under another
  // scheduler. It costs about what a snapshot does.
  std::optional<Priority> priority_of(const JobSubmitted& job, Instant submitted, Instant time) const;

  // The framework of a task that runs, or of a job that is not over. Empty if there is none.
  FrameworkId owner_of(const TaskId& task) const;
  FrameworkId owner_of(const JobId& job) const;
  // Oldest first.
  std::vector<AllocatorState::OpenOffer> offers_to(const FrameworkId& framework) const;
  std::size_t count_offers_to(const FrameworkId& framework) const;
  // Of the roles that hold anything, each without its subroles.
  std::map<RoleId, Holding> holdings() const;
  // All agents together, by name.
  const Resources& cluster() const;
  bool has_task(const TaskId& task) const;
  bool has_agent(const AgentId& agent) const;
  bool has_role(const FrameworkId& framework, const RoleId& role) const;

  // What is lawful in the policy, but probably not meant on this cluster.
  std::vector<std::string> warnings() const;

  Instant now() const;
  const Policy& policy() const;
  AllocatorState state() const;
  // A small allocator that refuses the same of these events as this one would, and costs about what they do. It is
  // for trying a batch first, and its cycles mean nothing.
  Allocator excerpt_for(const std::vector<Event>& events) const;
  // Whether a task runs or a job waits.
  bool has_work() const;

 private:
  friend class internal::DirectLaunch;
  std::unique_ptr<internal::Books> books_;
};

}  // namespace fairledger
