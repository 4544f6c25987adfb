#pragma once

#include <absl/functional/function_ref.h>

#include "ledger/history/observed_history.h"
#include "replay/audit.h"
#include "replay/demand/demand.h"
#include "replay/waits.h"

// What waited and what ran where, with all that is needed to play it.
namespace fairledger {
class WorkloadRuns;
}

namespace fairledger::audit {

// One wait of a job. A further one begins where some of its tasks start, and after each preemption.
struct Wait {
  const JobRow* job = nullptr;
  JobIndex index = 0;
  Instant submit;
  Period period;  // from when it was eligible
  TaskCount tasks = 0;
  bool is_of_whole_job = true;
  const Span* span = nullptr;  // that starts at its end, if any does
};

// A Workload from entering Kueue's queue to giving back its quota.
struct QuotaAttempt {
  Wait wait() const { return {&row, 0, row.submit, {row.arrival, std::min(admitted, end)}, row.spec->declared.tasks}; }

  JobRow row;
  Instant first_queued;
  Instant reserved = never;
  Instant admitted = never;
  Instant end = never;
  Name flavors;
  std::optional<Waits::Eviction> eviction;
  Period ran = Period::nothing();  // until that
};

struct QueueRecord {
  // A job of a partition that the settings lack began on a node.
  struct NodeSighting {
    Instant time;
    Name partition;
    AgentId node;
  };

  // Of `jobs`, and then those of `demand`.
  std::size_t size() const { return jobs.size() + (demand == nullptr ? 0 : demand->jobs.size()); }
  const JobRow& job(JobIndex index) const {
    return index < jobs.size() ? jobs[index] : demand->jobs[index - jobs.size()];
  }
  const JobResult& result(JobIndex index) const {
    return index < jobs.size() || results == nullptr ? job(index).recorded : (*results)[index - jobs.size()];
  }
  // Each span has a wait, though that may be empty.
  void for_each_wait(JobIndex index, absl::FunctionRef<void(const Wait&)> visit) const;
  // The job's partition, or the key of its constraints, which then stands in for that.
  const Name& where(const JobSpec& spec) const;
  const Name& where(const JobRow& job, const Span& span) const;
  const Name& where(const Name& partition, const Name& features) const;

  // Whether `attempts` has its wait.
  bool waits_for_quota(const JobSpec& spec) const {
    return spec.origin == JobSpec::Origin::workload || (!is_observed && !attempts.empty() && spec.is_kueues());
  }

  Period period;
  JobTable jobs;  // that touch the period, by arrival
  // For the sides of a replay, which are compared by what their jobs declare, and wherever those ran.
  const Demand* demand = nullptr;
  const std::vector<JobResult>* results = nullptr;     // null for the demand's own record
  std::vector<TimedEvent> config_changes;              // with the outages
  std::vector<NodeSighting> sightings;                 // the first of each
  std::vector<Period> downtimes;                       // of our allocator
  std::map<NodeConstraints, Name> constraint_keys;     // of the commonest ones
  std::map<std::pair<Name, Name>, Name> feature_keys;  // likewise, by the partitions and the features asked for
  std::set<Name> places;                               // every `where` of its jobs
  std::deque<QuotaAttempt> attempts;                   // that touch the period
  PastUse past;
  bool is_observed = false;
  bool demand_known = true;
  Notes caveats;
  Notes notes;
};

// Refuses a period that lies outside the record.
Period audited_period(const AuditQuery& query, const Period& span, HistoryKind kind);

// For the query's period, and under its policy and cluster.
QueueRecord queue_record_of(const Journal& journal, const AuditQuery& query);
QueueRecord observed_queue(const Journal& journal, const AuditQuery& query);

// Adds the Workloads' attempts and their rows, and those of their pods.
void add_workloads(WorkloadRuns& workloads, Instant record_end, const std::function<JobRow(ObservedJob&)>& row_of_pod,
                   QueueRecord& record);
// For the jobs that our own model of Kueue has admitted.
void add_decided_attempts(QueueRecord& record);

// Fills in `constraint_keys`, `feature_keys` and `places`.
void name_commonest_constraints(QueueRecord& record);

// Whether a Reason of sacct's, such as QOSMaxJobsPerUserLimit, names a limit.
bool names_a_limit(std::string_view reason);

// The last two are what the jobs' lists of nodes say of a site whose own files were not imported. In time order.
std::vector<QueueRecord::NodeSighting> partitions_by_use(const ObservedHistory& history, Instant before);

// Each node as large as the most that ran on it. None unless jobs ran in several partitions, and all name their nodes.
std::vector<AgentAdded> nodes_by_use(const ObservedHistory& history);

}  // namespace fairledger::audit
