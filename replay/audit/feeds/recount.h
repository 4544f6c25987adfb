#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <set>
#include <span>

#include "ledger/history/cluster_config.h"
#include "ledger/history/holdings.h"

namespace fairledger::audit {

// The state of a cluster, counted again from the records alone. To Holdings it adds what is free, what waits and what
// was refused. It shares no logic with the allocator, so that it can judge it.
class Recount {
 public:
  using FrameworkRole = std::pair<FrameworkId, RoleId>;
  struct Agent {
    Resources total;
    Resources held;
    bool draining = false;
    std::vector<OfferId> offers;
    NodeLabels labels;

    Resources free() const;
  };
  struct Job {
    Tenant tenant;
    JobId id;
    Resources shape;
    TaskCount waiting = 0;
    bool gang = false;
    Instant submitted;
    TaskCount together = 1;  // how many tasks start at once
    std::shared_ptr<const PodTerms> pod;

    TaskCount next_tasks() const { return gang ? waiting : 1; }
  };
  struct Filter {
    UserId user;
    Resources refused;
    Instant expires;
  };
  // What a framework wants, and has refused, in one role.
  struct Subscription {
    std::map<std::uint64_t, Job> jobs;  // that wait, oldest first
    absl::flat_hash_map<AgentId, std::vector<Filter>> filters;
    bool has_declined = false;  // in its last answer
  };
  enum class Holding : std::uint8_t { offered, running };
  struct Listener {
    std::function<void(const Tenant&, Holding, const Resources&, int sign)> changed;
    std::function<void(const Holdings::Task&, Instant end)> task_ended;  // may be empty, like the next
    std::function<void(const Job&, TaskCount change)> waiting_changed;
  };

  explicit Recount(Listener listener);
  Recount(const Recount&) = delete;
  Recount& operator=(const Recount&) = delete;
  ~Recount() = default;

  void start_from(const AllocatorState& state);
  void follow(const Record& record);
  // The parts of a cycle, for a caller that looks in between.
  void follow_timeouts(Instant time, const Effects& timeouts);
  void open(Instant time, const Offer& offer);

  // Null if it does not wait.
  const Job* waiting_job(const JobId& id) const;
  const Holdings& holdings() const { return holdings_; }
  const Resources& cluster() const { return config_.capacity().total(); }
  bool is_filtered(const FrameworkRole& framework_role, const AgentId& agent, Instant now) const;

  // Quota, by name. The empty role is the root.
  Resources consumed(const RoleId& role) const;
  Resources needed(const RoleId& role) const;
  Resources needed_for_others(const RoleId& role) const;
  Resources pool() const;

  Policy policy;
  absl::flat_hash_map<AgentId, Agent> agents;
  absl::flat_hash_map<FrameworkId, FrameworkAdded> frameworks;
  std::set<FrameworkRole> wanting_offers;  // subscribed, and not suppressed
  std::map<FrameworkRole, Subscription> subscriptions;

 private:
  void follow(Instant time, const Event& event, const Effects& effects);
  void follow_config(const Event& event);
  void follow_framework(const Event& event);
  void note_answer(Instant time, const Answer& answer, std::span<const TaskGroup> groups, const Effects& effects);
  bool leaves_to_competitors(const Holdings::Offered& offer, const Answer& answer);
  void drop_competitors(const Effects& effects);
  void set_roles(const FrameworkId& framework, const std::vector<RoleId>& roles);
  void resize(const AgentId& agent, const Resources& total);
  void hold(const Tenant& tenant, const AgentId& agent, Holding holding, const Resources& resources, int sign);
  void submit(const JobSubmitted& job, Instant time, TaskCount waiting);
  void stop_waiting(const JobId& job, TaskCount count);
  Agent& agent_named(const AgentId& id);

  Listener listener_;
  Holdings holdings_;
  ClusterConfig config_;
  absl::flat_hash_map<JobId, std::pair<Subscription*, std::uint64_t>> job_places_;
  absl::flat_hash_map<OfferId, std::vector<FrameworkId>> competitors_;  // of the offers that have several
  absl::flat_hash_map<RoleId, Resources> governed_;                     // what quota counts, by role
  std::uint64_t jobs_seen_ = 0;
};

}  // namespace fairledger::audit
