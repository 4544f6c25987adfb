#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "allocator/decision.h"

namespace fairledger {

// What decided one step of a cycle.
enum class Verdict : std::uint8_t {
  granted,
  filter,         // it has refused as much on this agent
  limit,          // of its role, or of one above
  headroom,       // what is free is held back for the guarantees of others
  no_claim,       // guarantee stage: it has no unmet guarantee that this would serve
  unit,           // less than one whole unit
  too_small,      // what it may use is below 0.01 cpus and 32 mem
  max_per_cycle,  // it has had its agents
  has_its_share,  // fair-share mode: others are still below theirs
  no_room,        // task mode: the job does not fit
  reserved,       // task mode: the job does not fit yet, and gets the reservation
  would_delay,    // task mode: the job would put the reserved one off
  behind,         // Slurm's scheduler: its nodes are closed for a job ahead of it
  outage,         // Slurm's scheduler: the nodes that it needs are drained or reserved
};
std::string_view to_text(Verdict verdict);

// What keeps a waiting job from starting now.
enum class Obstacle : std::uint8_t {
  no_agent,  // none is large enough and suits its constraints
  limit,
  outage,  // it would fit on agents that are draining
  no_room,
  kept_for_others,
};

// A recipient was considered. Steps come in the allocator's order, so those before it on an agent were ahead of it.
struct TraceStep {
  // A node on the way down to the recipient, among its siblings.
  struct Standing {
    Name name;
    WeightedShare share;
  };

  Stage stage = Stage::fair_share;
  AgentId agent;  // empty for a job that was not placed
  FrameworkId framework;
  RoleId role;
  UserId user;
  std::vector<Standing> standings;
  Verdict verdict = Verdict::granted;
  Resources resources;  // that it got, or would have got
  Bound bound = Bound::free;
  JobId job;
  Instant reserved_for = never;
  std::optional<std::int64_t> priority;  // under Slurm's scheduler
  std::string limit;                     // likewise: the one that holds the job
};

// Under Slurm's scheduler, as `sprio` shows it: each part rounded by itself.
struct Priority {
  std::int64_t total = 0;
  std::int64_t age = 0;
  std::int64_t fairshare = 0;
  std::int64_t job_size = 0;
  std::int64_t partition = 0;
  std::int64_t qos = 0;
  std::int64_t association = 0;
  std::int64_t resources = 0;
  std::int64_t nice = 0;  // what that adds, so mostly below 0
};

// A long cycle is cut short at `most_steps`.
struct Trace {
  static constexpr std::size_t most_steps = 200'000;

  std::vector<TraceStep> steps;
};

}  // namespace fairledger
