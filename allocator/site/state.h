#pragma once

#include <functional>

#include "allocator/site/job_class.h"
#include "allocator/site/order/accrual.h"
#include "allocator/site/order/fair_share.h"
#include "allocator/site/order/spending.h"

namespace fairledger::site {

// A site at one moment: its rules, its nodes, what runs, and the usage so far. Slurm's scheduler keeps one to decide
// by, and `explain` and `audit` drive one along the record. filters.h asks it whether a job may start.
class State {
 public:
  // A record may leave unsaid what a scheduler always knows. Both are empty for a scheduler.
  struct RecordGaps {
    // The part of what a task asks for that the nodes are known to have.
    std::function<Resources(const Resources&)> known_part;
    // Whether work whose place is unknown leaves the jobs room on these nodes, now or `by` then.
    std::function<bool(const JobClass&, const NodeSet&, std::optional<Instant> by)> leaves_room;
  };

  struct Reserved {
    const Reservation* reservation;
    NodeSet nodes;
  };

  explicit State(RecordGaps gaps = {}) : gaps_(std::move(gaps)) {}

  // Call it before the first run or question. What runs goes on under the new rules.
  void set_policy(const Policy& policy, Instant now);
  void set_node(NodeIndex node, const AgentId& id, const Resources& total, const NodeLabels& labels, bool is_draining);
  void remove_node(NodeIndex node);
  // For a partition whose nodes the rules do not state. Without any such call, it has all.
  void assume_in_partition(const Name& partition, NodeIndex node);
  void start(Run& run, Instant now);
  void end(Run& run, Instant now);
  // Adds to the usage what a run has used by `now`, which must be the time of all usage so far.
  void add_past(const JobSubmitted& job, const UserId& payer, const Name& partition, const Resources& held,
                TaskCount nodes, Instant from, Instant to, Instant now);
  // A user counts in the ranks of fair share from their first job on.
  void enrol(const JobSubmitted& job, const UserId& user, Instant now);
  // From when a job begins to wait until it starts or goes. After a change of policy, each is added again.
  void add_waiting(const JobSubmitted& job, const UserId& user, std::uint64_t serial, Instant now);
  void remove_waiting(std::uint64_t serial, Instant now) { accrual_.remove(serial, now); }

  const Rules& rules() const { return *rules_; }
  // Whether the policy's scheduler is Slurm's. If not, the rules are only its limits, and the order is unknown.
  bool is_slurms() const { return is_slurms_; }
  Nodes& nodes() { return nodes_; }
  const Nodes& nodes() const { return nodes_; }
  DecayedUsage& usage() { return usage_; }
  Spending& spending() { return spending_; }
  Accrual& accrual() { return accrual_; }
  const IndexedList<Run, &Run::place_among_runs>& runs() const { return runs_; }
  // Those that run work which some job could preempt.
  const NodeSet& nodes_with_preemptible_work() const { return with_preemptible_work_; }
  // Of the jobs that some limit counts.
  bool is_running(const JobId& job) const { return runs_of_job_.contains(job); }
  // How many more of these jobs could run, going by their array's limit, or by the licences.
  std::int64_t room_in_array(const JobOptions& options) const;
  std::int64_t room_in_licences(const JobOptions& options) const;
  const NodeSet& nodes_with(const Name& features);
  const NodeSet& nodes_of(const Name& partition) { return partition_named(partition).nodes; }
  // By their starts.
  const std::vector<Reserved>& reservations() const { return reservations_; }
  void forget_reservations_over_by(Instant now);
  // The next start after `start` at which reservations could close other nodes to work of that length.
  Instant next_reservation_edge(Instant start, Duration time_limit) const;
  // The one that the jobs run in, unless it has ended by `time`.
  const Reserved* reservation_of(const JobClass& jobs, Instant time) const;

  // Grows with each change after which classes must be evaluated again.
  std::uint64_t version() const { return version_; }
  // Works out what the rules and the nodes mean for the class. It costs nothing if that is up to date.
  void evaluate(JobClass& jobs, Instant now);
  // What so many of their tasks get there: whole cores or the whole node, and memory only if that is counted.
  Resources given_on(const JobClass& jobs, NodeIndex node, TaskCount tasks) const;
  // Their request, if they get this in all.
  Request request_with(const JobClass& jobs, const Resources& given, TaskCount nodes) const;

  // Now, or once the work that is due `by` then has ended.
  bool fits(const JobClass& jobs, const NodeSet& nodes, std::optional<Instant> by = std::nullopt);
  // The same, whatever work there is whose place is unknown.
  bool fits_on_nodes(const JobClass& jobs, const NodeSet& nodes, std::optional<Instant> by = std::nullopt);
  bool fits_when_empty(const JobClass& jobs, const NodeSet& nodes) const;

  // Works the fair shares out if they are due, and returns a number that grows when they may have changed.
  std::uint64_t update_order(Instant now);
  const FairShares& fair_shares() const { return fair_shares_.value(); }
  // These two go by the last update.
  Rank rank_of(const JobClass& jobs, Instant arrival, std::uint64_t serial, Instant now) const;
  Priority priority_of(const JobClass& jobs, Instant arrival, Instant now) const;

 private:
  struct PartitionNodes {
    NodeSet nodes;
    Resources total;  // with `nodes`
    std::uint64_t version = 0;
  };

  const PartitionNodes& partition_named(const Name& name);
  void weigh(NodeIndex node);
  void count(Run& run, int sign);
  void count_job(const Run& run, int sign);
  void count_preemptible(const Run& run, int sign);
  void spend(const Run& run, int sign, Instant now);
  void raise_to_least_given(JobClass& jobs) const;
  void bill(const Run& run, int sign, Instant now);

  RecordGaps gaps_;
  std::shared_ptr<const Rules> rules_;
  bool is_slurms_ = false;
  std::uint64_t version_ = 1;
  Nodes nodes_;
  std::map<Name, PartitionNodes> partitions_;
  std::map<Name, NodeSet> assumed_partitions_;
  std::vector<Reserved> reservations_;
  IndexedList<Run, &Run::place_among_runs> runs_;
  absl::flat_hash_map<JobId, std::int64_t> runs_of_job_;
  absl::flat_hash_map<JobId, std::int64_t> jobs_of_array_;
  Resources licences_in_use_;
  std::vector<std::int64_t> preemptible_parts_;  // by node
  NodeSet with_preemptible_work_;
  absl::flat_hash_map<Name, std::pair<std::uint64_t, NodeSet>> by_features_;  // each with the version
  std::optional<Limits> limits_;
  DecayedUsage usage_;
  Spending spending_;
  Accrual accrual_;
  std::optional<FairShares> fair_shares_;
  std::uint64_t order_version_ = 0;
};

}  // namespace fairledger::site
