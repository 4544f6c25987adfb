#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <string>
#include <vector>

#include "allocator/queue/slurm/rules.h"

// Admitting: the limits of partitions, QOS and associations.
namespace fairledger::slurm {

// What runs within the scope of some limit.
struct Counter {
  std::int64_t jobs = 0;
  std::map<Kind, Int128> held;             // in thousandths, of the kinds that are limited
  std::map<Kind, Int128> held_times_ends;  // with the time limits' ends in seconds
  bool counts_nodes = false;
  absl::flat_hash_map<AgentId, std::int64_t> nodes;  // a node counts once, however many jobs it has
};

struct AppliedLimit {
  // "QOS normal MaxTRESPerUser=gres/gpu=6"
  std::string text() const;

  const Limit* limit;
  std::string holder;
  Counter* counter;  // null unless it is on running work
};

// What holds for the jobs of one user in one role, partition and QOS.
struct Terms {
  Name partition_name;
  Name qos_name;
  const Partition* partition;
  const Qos* qos;
  std::int64_t association_priority = 0;
  std::string refusal;  // why they may not run there at all
  std::vector<AppliedLimit> on_each_job;
  std::vector<AppliedLimit> on_running_work;
  std::vector<Counter*> counters;  // that they count in, also where that limit is overridden for them
};

// A job as the limits see it.
struct Request {
  Resources total;  // with `billing` and `nodes`
  Resources on_node;
  Duration time_limit;
};
Request request_of(const Rules& rules, const Terms& terms, const Resources& of_task, TaskCount tasks, TaskCount nodes,
                   Duration time_limit);

class Limits {
 public:
  // The rules must outlive it.
  explicit Limits(const Rules& rules) : rules_(rules) {}

  const Terms& terms_of(const JobSubmitted& job, const UserId& user);

  // Some tasks on one node begin or cease to count.
  void count(const Terms& terms, const AgentId& node, const Resources& held, Instant end, int sign) const;
  static void count_job(const Terms& terms, int sign);

  // Why the job can never start. Empty if it can.
  static std::string refusal_of(const Terms& terms, const Request& request);
  // The limit that it would pass if it started now, or null. Limits on nodes depend on where it goes, and are left out.
  static const AppliedLimit* first_passed(const Terms& terms, const Request& request, bool is_new_job, Instant now);

 private:
  Terms make_terms(const JobSubmitted& job, const UserId& user);
  void add_limits(Terms& terms, const std::vector<Limit>& limits, const std::string& holder,
                  const std::function<bool(const Limit&)>& is_overridden, const Name& account, const UserId& user);

  const Rules& rules_;
  absl::node_hash_map<std::tuple<RoleId, UserId, Name, Name>, Terms> terms_;
  absl::node_hash_map<std::tuple<std::string, Limit::Per, Name, Name>, Counter> counters_;
};

}  // namespace fairledger::slurm
