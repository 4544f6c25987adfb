#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "allocator/event.h"
#include "allocator/resource_names.h"

// A Slurm site's settings, as far as they are modelled. docs/slurm-scheduler.md says what each does.
namespace fairledger::site {

// One bound of a QOS or an association.
struct Limit {
  enum class Measure : std::uint8_t {
    // Of all that runs:
    jobs,
    held,
    minutes_left,  // amounts times the minutes until their time limits
    minutes_used,  // amounts times the minutes that they have run, decayed
    // Of one job:
    job_most,
    job_least,
    job_minutes,
    on_node,
    wall,  // in minutes
    // Of all that wait:
    accruing,  // jobs that gain priority by their age
  };
  enum class Per : std::uint8_t { group, user, account };

  bool is_on_running_work() const { return measure <= Measure::minutes_used; }
  // Whether it bounds the nodes in use, each of which counts once.
  bool is_on_nodes() const { return measure == Measure::held && kind == nodes_kind(); }

  std::string_view key;
  Measure measure;
  Per per;
  Kind kind;  // empty for `jobs`, `wall` and `accruing`
  Amount bound;
};

enum class PreemptMode : std::uint8_t { off, requeue, cancel };
using Words = std::set<std::string, std::less<>>;  // in small letters
using KindWeights = std::vector<std::pair<Kind, Fraction>>;

// What Slurm plans with for a job that has no time limit.
constexpr Duration unlimited_time = std::chrono::days(365);

struct Partition {
  // What Slurm plans with: the job's own, or else the partition's, or else a year.
  Duration time_limit_of(const JobSubmitted& job) const;

  std::optional<std::vector<AgentId>> nodes;  // none means all
  bool is_up = true;
  bool prefers_least_loaded = false;
  bool is_exclusive = false;
  Duration grace{};
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  TaskCount min_nodes = 0;
  TaskCount max_nodes = max_tasks_of_a_job;
  std::int64_t job_factor = 1;
  std::int64_t tier = 1;
  Name qos;
  std::optional<PreemptMode> preempt_mode;
  Words allowed_accounts, denied_accounts, allowed_qos, denied_qos;  // no allowed one means all
  KindWeights billing_weights;
};

struct Qos {
  std::int64_t priority = 0;
  Fraction usage_factor{1, 1};
  bool factors_requests = false;  // the usage factor applies to what a job asks of a limit on minutes, too
  std::optional<Fraction> limit_factor;
  Duration grace{};
  std::vector<Limit> limits;
  bool overrides_partition_qos = false;
  bool gets_no_plan = false;
  bool usage_decays = true;
  bool may_pass_max_time = false, may_pass_max_nodes = false, may_pass_min_nodes = false;  // of a partition
  std::set<Name> preempts;
  int preemption_depth = 0;  // the longest chain of QOS below it, of which each preempts the next
  std::optional<PreemptMode> preempt_mode;
  std::optional<Duration> exempt_time;
};

struct Association {
  Weight share;
  bool shares_with_parent = false;
  std::optional<std::int64_t> priority;
  std::vector<Limit> limits;
  Words qos;  // that its jobs may have; none means any
  Name default_qos;
};

struct Account : Association {
  bool is_slurms = false;                                // if not, it stands for a role
  Name parent;                                           // empty for the root
  std::map<std::pair<UserId, Name>, Association> users;  // with the partition, if it is for one
};

struct Reservation {
  Name name;
  Instant from;
  Instant to;
  std::vector<AgentId> nodes;
  Words accounts, users;     // that may use it, or with a "-" in front, that may not. None means all
  bool is_magnetic = false;  // their jobs may use it without naming it
  bool is_flexible = false;  // its jobs may use other nodes and times too
};

struct NodeSettings {
  std::int64_t weight = 1;
  std::int64_t sockets = 1;
  std::int64_t cpus_of_core = 1;
  Words features;
};

struct PrioritySettings {
  enum class Reset : std::uint8_t { none, daily, weekly, monthly, quarterly, yearly };

  std::int64_t age = 0, association = 0, fairshare = 0, job_size = 0, partition = 0, qos = 0;  // the weights
  KindWeights resources;
  std::chrono::seconds half_life;  // 0: usage never decays
  std::chrono::seconds calc_period;
  Reset reset = Reset::none;
  Duration max_age;
  std::int64_t dampening = 1;
  bool favors_small = false;
  bool is_size_by_time = false;
  bool uses_fair_tree = true;
  bool bills_dearest = false;  // of what lies on a node, in place of the sum
  bool normalises_association = true, normalises_partition = true, normalises_qos = true, normalises_resources = true;
  std::int64_t top_partition = 0, top_qos = 0, top_association = 0;  // by which each is divided

  // When priorities were last worked out.
  Instant tick_at(Instant time) const;
  // When usage was last set to 0, going by UTC.
  Instant reset_at(Instant time) const;
};

struct BackfillSettings {
  bool is_on = true;
  Duration interval = std::chrono::seconds(30);
  Duration window = std::chrono::days(1);
  Duration resolution = std::chrono::minutes(1);
  std::int64_t most_tested = 500;
  std::int64_t most_plans_of_array = 20;
  // 0 is no bound.
  std::int64_t most_started = 0, most_of_user = 0, most_of_partition = 0, most_plans_of_partition = 0;
  // Jobs below these get no plan, and hold up no others.
  Duration least_age{};
  std::int64_t least_priority = 0;
};

struct Rules {
  enum class PreemptBy : std::uint8_t { nothing, qos, partition };
  // The least that a job gets of a node.
  enum class Grain : std::uint8_t { core, socket, node };

  // From the policy's `slurm`, with the weights and limits of its roles. Refuses an unknown key or a senseless value.
  static Rules of(const Policy& policy);
  static Name root() { return Name("root"); }

  // What is not in the tables has Slurm's defaults.
  const Partition& partition(const Name& name) const;
  const Qos& qos(const Name& name) const;
  const Account& account(const Name& name) const;
  const NodeSettings& node(const AgentId& id) const;

  // A role that ends in no account's name is an account by its whole path.
  Name account_of(const RoleId& role) const;
  // Empty for the root.
  Name parent_of(const Name& account) const;
  // The user's own, then those of the account and of all above it. The first is null if the user has none.
  std::vector<const Association*> associations_of(const Name& account, const UserId& user, const Name& partition) const;

  // The first that it names, or else the default one.
  Name partition_of(const JobSubmitted& job) const;
  // Those in which it waits.
  absl::InlinedVector<Name, 1> partitions_of(const JobSubmitted& job) const;
  Name qos_of(const JobSubmitted& job, const UserId& user) const;
  // Of what lies on `nodes` nodes.
  Amount billing_of(const Partition& partition, const Resources& resources, TaskCount nodes) const;
  // The cpus that a job gets for those that it asks for, on a node that has `all`, unless it gets the whole node.
  Amount rounded_cpus(const AgentId& id, Amount asked, Amount all) const;
  bool admits(const Reservation& reservation, const Name& account, const UserId& user) const;

  PrioritySettings priority;
  BackfillSettings backfill;
  bool enforces_limits = true;
  bool enforces_qos = true;
  bool is_safe = false;      // a job starts only if GrpTRESMins leaves room for all of its time limit
  bool has_budgets = false;  // any GrpTRESMins
  bool factors_running_minutes = true;
  Grain grain = Grain::core;
  bool counts_memory = true;
  Ceiling licences;
  bool prefers_least_loaded = false;
  PreemptBy preempt_by = PreemptBy::nothing;
  PreemptMode preempt_mode = PreemptMode::off;
  Duration exempt_time{};
  std::set<Duration> graces;              // all that are above 0
  std::optional<Duration> requeue_delay;  // none if no job is requeued
  Name default_partition;
  bool tries_every_partition = true;  // that a job names
  std::map<Name, Partition> partitions;
  std::map<Name, Qos> all_qos;
  std::map<Name, Account> accounts;
  std::map<UserId, Weight> user_shares;  // of those without an association
  std::map<AgentId, NodeSettings> nodes;
  bool has_features = false;              // any of them
  std::vector<Reservation> reservations;  // by their starts
};

// Each once. An empty name stands for the default one.
absl::InlinedVector<Name, 1> partitions_named_by(const JobSubmitted& job);

// The last multiple of `step` that is not after `time`.
Instant rounded_down(Instant time, Duration step);

}  // namespace fairledger::site
