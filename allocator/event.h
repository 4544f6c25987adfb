#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "allocator/constraints.h"
#include "allocator/policy.h"
#include "allocator/resources.h"
#include "allocator/time.h"

// What can happen to a cluster: the allocator's whole input. docs/events.md gives the JSON form. An empty id is one
// that was not given.
namespace fairledger {

// Offers and cycles are each numbered from 1.
enum class OfferId : std::uint64_t {};
enum class CycleNumber : std::uint64_t {};
constexpr std::uint64_t number(OfferId id) { return static_cast<std::uint64_t>(id); }
constexpr std::uint64_t number(CycleNumber cycle) { return static_cast<std::uint64_t>(cycle); }

using OfferIds = absl::InlinedVector<OfferId, 2>;

constexpr std::int64_t max_agents = 1'000'000;
constexpr TaskCount max_tasks_of_a_job = 1'000'000'000;

struct PolicyChanged {
  PolicyDocument patch;
  std::string actor;
  std::string reason;
};

struct AgentAdded {
  AgentId agent;
  Resources resources;
};

struct AgentUpdated {
  AgentId agent;
  std::optional<Resources> resources;  // its new total
  std::optional<bool> draining;
  std::optional<NodeLabels> labels;
};

struct AgentRemoved {
  AgentId agent;
};

// How a replay models a framework. The allocator does not read it.
enum class Behavior : std::uint8_t { polite, greedy };

struct FrameworkAdded {
  FrameworkId framework;
  std::vector<RoleId> roles;
  UserId user;
  bool revocable = false;
  Behavior behavior = Behavior::polite;

  // A framework that names no user pays in its own name.
  UserId own_user() const { return user.empty() ? UserId(framework.name()) : user; }
};

struct FrameworkUpdated {
  FrameworkId framework;
  std::vector<RoleId> roles;
};

struct FrameworkRemoved {
  FrameworkId framework;
};

// What else a job may say to Slurm's scheduler.
struct JobOptions {
  friend std::strong_ordering operator<=>(const JobOptions&, const JobOptions&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const JobOptions& options) {
    return Hash::combine(std::move(state), options.features, options.is_exclusive, options.nice, options.licences,
                         options.array);
  }

  Name features;  // as `sbatch --constraint` takes them
  bool is_exclusive = false;
  bool has_memory_per_cpu = false;  // so it gets more memory with each cpu that it did not ask for
  std::int32_t nice = 0;
  Resources licences;  // of the whole job
  JobId array;
  TaskCount array_limit = 0;  // how many jobs of the array may run at once; 0 is any number
};

struct JobSubmitted {
  // Two that have PodTerms are equal only if they share them.
  friend bool operator==(const JobSubmitted&, const JobSubmitted&) = default;

  JobId job;
  FrameworkId framework;
  RoleId role;
  Resources resources;  // of one task
  UserId user;
  TaskCount tasks = 1;
  bool gang = false;
  std::optional<Duration> duration;
  std::optional<Duration> time_limit;
  // Only Slurm's scheduler reads these.
  Name partition;
  Name qos;
  Name reservation;
  TaskCount nodes = 0;  // over which a gang's tasks are spread evenly; 0 is as many as they need

  std::shared_ptr<const PodTerms> pod;  // mostly null
  JobOptions options;

  // A pod has a name beside its id, which is its uid. So one that is submitted again is the same job.
  bool is_pod() const { return !pod_terms().name.empty(); }
  const PodTerms& pod_terms() const {
    static const PodTerms none;
    return pod == nullptr ? none : *pod;
  }
};

// Withdraws the tasks that still wait. Those that run go on until they end.
struct JobCancelled {
  JobId job;
};

// What an accept and a decline have in common.
struct Answer {
  static constexpr Duration default_refusal = std::chrono::seconds(5);

  FrameworkId framework;
  RoleId role;
  AgentId agent;
  UserId user;
  Duration refuse_for = default_refusal;
  OfferIds offers;  // none means all of this recipient's open offers on the agent
  Resources keep;   // stays on offer
};

// `count` tasks of one shape on one agent, which start and end together under one id.
struct TaskGroup {
  TaskId task;
  Resources resources;  // of one task
  JobId job;
  UserId user;
  TaskCount count = 1;
};

struct Accept {
  Answer answer;
  absl::InlinedVector<TaskGroup, 1> tasks;
  bool is_unoffered = false;  // another scheduler has placed these tasks, whether or not there was room
};

struct Decline {
  Answer answer;
};

struct TaskEnded {
  TaskId task;
  Name state;
};

struct Suppress {
  FrameworkId framework;
  RoleId role;  // empty means all
};

struct Revive {
  FrameworkId framework;
  RoleId role;  // empty means all
};

using Event = std::variant<PolicyChanged, AgentAdded, AgentUpdated, AgentRemoved, FrameworkAdded, FrameworkUpdated,
                           FrameworkRemoved, JobSubmitted, JobCancelled, Accept, Decline, TaskEnded, Suppress, Revive>;

// Whether it is about the agents or the policy, which an imported history has too.
inline bool is_config_change(const Event& event) {
  return std::holds_alternative<PolicyChanged>(event) || std::holds_alternative<AgentAdded>(event) ||
         std::holds_alternative<AgentUpdated>(event) || std::holds_alternative<AgentRemoved>(event);
}

struct TimedEvent {
  Instant time;
  Event event;
};

// For std::visit with a lambda for each alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace fairledger
