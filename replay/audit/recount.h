#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <set>
#include <span>

#include "allocator/state.h"
#include "ledger/record.h"
#include "ledger/tenant.h"

namespace fairledger::audit {

// The state of a cluster, counted again from the records alone. It shares no logic with the allocator, so that it can
// judge it.
class Recount {
 public:
  using Post = std::pair<FrameworkId, RoleId>;  // a framework in one role
  struct Agent {
    Resources total;
    Resources held;
    bool draining = false;
    std::vector<OfferId> offers;

    Resources free() const;
  };
  struct Job {
    Tenant tenant;
    JobId id;
    Resources shape;
    TaskCount waiting = 0;
    bool gang = false;
    Instant submitted;

    TaskCount next_tasks() const { return gang ? waiting : 1; }
  };
  struct Task {
    Tenant tenant;
    JobId job;
    AgentId agent;
    Resources held;
    Instant started;
  };
  struct Filter {
    UserId user;
    Resources refused;
    Instant expires;
  };
  struct Desk {
    std::map<std::uint64_t, Job> jobs;  // that wait, oldest first
    absl::flat_hash_map<AgentId, std::vector<Filter>> filters;
    bool has_declined = false;  // in its last answer
  };
  enum class Holding : std::uint8_t { waiting, offered, running };
  struct Listener {
    std::function<void(const Tenant&, Holding, const Resources&, int sign)> changed;
    std::function<void(const Task&, Instant end)> task_ended;  // may be empty
  };

  explicit Recount(Listener listener) : listener_(std::move(listener)) {}

  void start_from(const AllocatorState& state);
  void follow(const Record& record);
  // The parts of a cycle, for a caller that looks in between.
  void follow(const Effects& effects, Instant time);
  void open(const Offer& offer);

  Tenant tenant_of(const Offer& offer) const;
  bool is_filtered(const Post& post, const AgentId& agent, Instant now) const;

  // Quota, by name. The empty role is the root.
  Resources consumed(const RoleId& role) const;
  Resources needed(const RoleId& role) const;
  Resources needed_for_others(const RoleId& role) const;
  Resources pool() const;

  Policy policy;
  Resources cluster;  // by name
  absl::flat_hash_map<AgentId, Agent> agents;
  absl::flat_hash_map<FrameworkId, FrameworkAdded> frameworks;
  std::set<Post> awake;  // subscribed, and not suppressed
  std::map<Post, Desk> desks;
  absl::flat_hash_map<TaskId, Task> tasks;
  absl::flat_hash_map<OfferId, Offer> offers;

 private:
  void follow(const Event& event, const Effects& effects, Instant time);
  void answer(const Answer& answer, std::span<const TaskGroup> groups, const Effects& effects, Instant time);
  void set_roles(const FrameworkId& framework, const std::vector<RoleId>& roles);
  void resize(const AgentId& agent, const Resources& total);
  void hold(const Tenant& tenant, const AgentId& agent, Holding holding, const Resources& resources, int sign);
  void submit(const JobSubmitted& job, Instant time, TaskCount waiting);
  void stop_waiting(const JobId& job, TaskCount count);
  void close(OfferId id);
  void end_task(const TaskId& id, Instant time);
  Agent& agent_named(const AgentId& id);

  Listener listener_;
  absl::flat_hash_map<JobId, std::pair<Desk*, std::uint64_t>> job_places_;
  absl::flat_hash_map<OfferId, Tenant> offer_holders_;
  absl::flat_hash_map<RoleId, Resources> governed_;  // what quota counts, by role
  std::uint64_t jobs_seen_ = 0;
};

}  // namespace fairledger::audit
