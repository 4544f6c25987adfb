#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <deque>
#include "allocator/site/rules/node_set.h"
#include "allocator/site/rules/rules.h"

// Which limits of QOS and associations hold for a job, and how much of each is in use.
namespace fairledger::site {

// Whose limit it is.
struct Holder {
  enum class Kind : std::uint8_t { qos, account, user };

  friend auto operator<=>(const Holder&, const Holder&) = default;

  Kind kind = Kind::qos;
  Name name;  // of the QOS or the account
  UserId user;
  Name partition;  // if the user's association is for one
};

// Stands for the node of work whose place is unknown.
constexpr NodeIndex unknown_node = SIZE_MAX;

// What runs within the scope of one limit.
struct Counter {
  // The nodes that count against a limit on nodes.
  NodeSet counted_nodes() const;
  // Thousandths times the seconds until the time limits.
  Int128 left_at(Instant time) const;

  const Limit* limit = nullptr;
  Holder holder;
  Int128 held = 0;             // thousandths of the limit's kind, or of jobs
  Int128 held_times_ends = 0;  // with the time limits' ends in seconds
  absl::flat_hash_map<NodeIndex, std::int64_t> parts_on_node;
  mutable std::optional<std::size_t> spending_place;  // of a budget, once Spending has looked it up
};

struct AppliedLimit {
  const Limit* limit;
  Holder holder;
  Counter* counter;  // null unless it is on running work
};

// What holds for the jobs of one user in one role, partition and QOS.
struct Terms {
  Name partition_name;
  Name qos_name;
  Name account;
  const Partition* partition;
  const Qos* qos;
  std::int64_t association_priority = 0;
  bool partition_admits_account = true, partition_admits_qos = true, account_has_qos = true;
  bool is_preemptible = false;  // by any jobs
  bool may_preempt = false;
  std::vector<AppliedLimit> on_each_job;
  std::vector<AppliedLimit> on_running_work;
  std::vector<AppliedLimit> budgets;  // GrpTRESMins, which needs the usage so far
  std::optional<AppliedLimit> on_accruing;
  bool ignores_used_minutes = false;  // its usage factor is 0
  std::vector<Counter*> counters;     // that they count in, also where that limit is overridden for them
};

// A job as the limits see it.
struct Request {
  TaskCount nodes() const { return total[nodes_kind()] / Amount::units(1); }

  Resources total;  // with `billing` and `nodes`
  Resources on_node;
  Duration time_limit;
  Duration counted_time;  // by limits on minutes
};

Request request_of(const Rules& rules, const Terms& terms, const Resources& of_task, TaskCount tasks, TaskCount nodes,
                   Duration time_limit, const Resources& licences = {});

// The first limit that the request exceeds whatever else runs, or null.
const AppliedLimit* first_exceeded_alone(const Terms& terms, const Request& request);
// The first that it would exceed if it started now, or null. Limits on nodes depend on where it goes, and are left out.
const AppliedLimit* first_exceeded(const Terms& terms, const Request& request, bool is_new_job, Instant now);

// When a limit on minutes_left ceases to bar the request, if nothing starts or ends. It may be `never`.
Instant end_of_excess(const AppliedLimit& applied, const Terms& terms, const Request& request);

class Limits {
 public:
  // The rules must outlive it.
  explicit Limits(const Rules& rules) : rules_(rules) {}

  // An empty partition or QOS is the default one.
  const Terms& terms_of(const RoleId& role, const UserId& user, const Name& partition, const Name& qos);

  // Some tasks on one node begin or cease to count.
  void count(const Terms& terms, NodeIndex node, const Resources& held, Instant end, int sign) const;
  static void count_job(const Terms& terms, const Resources& licences, int sign);
  // What tasks on `nodes` nodes add in each second to a limit on minutes.
  Amount rate_in(const Limit& limit, const Terms& terms, const Resources& held, TaskCount nodes) const;

 private:
  Terms make_terms(const JobSubmitted& job);
  void apply_to(Terms& terms, AppliedLimit applied);
  void add_limits(Terms& terms, const std::vector<Limit>& limits, const Holder& holder, const UserId& user,
                  std::vector<const Limit*>& stated);

  const Rules& rules_;
  std::deque<Limit> scaled_;  // by a LimitFactor
  absl::node_hash_map<std::tuple<RoleId, UserId, Name, Name>, Terms> terms_;
  std::map<std::tuple<Holder, std::size_t, Name, UserId>, Counter> counters_;  // by the limit's place, account and user
};

}  // namespace fairledger::site
