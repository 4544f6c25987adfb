#pragma once

#include <absl/container/node_hash_set.h>

#include <deque>
#include <memory>

#include "allocator/event.h"
#include "ledger/history/tenant.h"
#include "ledger/period.h"
#include "ledger/records/observed_job.h"
#include "ledger/resource_time.h"

// The jobs of a period, in one form for every kind of history and every question. A row is small: what jobs have in
// common is kept once, and pointed to.
namespace fairledger {

// What a job asks for, and how the record knows it.
struct JobSpec {
  // Pods that no queue of this history placed stay on their node, and have no wait to compare. An offer is no job, and
  // only holds its node.
  // In an audit, a Workload is a wait for quota, and its pods are what ran. Only the last of those to start has a wait.
  enum class Origin : std::uint8_t { submitted, other_scheduler, resize, offer, workload, earlier_pod };

  Tenant tenant() const { return {user, declared.role, declared.framework}; }
  bool is_kueues() const { return declared.pod != nullptr && !declared.pod->queue.empty(); }
  bool has_wait() const { return origin == Origin::submitted; }

  friend bool operator==(const JobSpec&, const JobSpec&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const JobSpec& spec) {
    const JobSubmitted& job = spec.declared;
    return Hash::combine(std::move(state), spec.user, job.role, job.resources, job.tasks, job.partition,
                         job.time_limit.value_or(Duration()).count(), job.pod, job.options, spec.after, spec.used);
  }

  JobSubmitted declared;  // without its id and its duration
  UserId user;
  Resources asked;    // by all tasks, if the record says that it was given more
  Resources counted;  // what all its tasks are counted to hold beside what they ask for, such as `billing`
  Resources used;     // if that was asked for: its mean of busy cpus and its peak of memory, as far as they are known
  Name reason;        // as sacct last gave it, if that names a limit
  Name cause;         // in its scheduler's words: why it was withheld, or why it could not be placed
  Resources given;    // of one task, where Slurm gave it more than it declares
  Name after;         // the jobs that it is stated to depend on, with commas
  TaskCount like_members = 0;  // of its group of pods, with itself, where an audit has counted them
  Duration lingers{};          // a Workload keeps its quota for so long after its pods have ended
  Origin origin = Origin::submitted;
  bool was_put_off = false;  // by a hold or a begin time, so not by a dependency
  bool wait_known = true;
  bool queued = true;  // if not, it is known only from its launch
};

// What some tasks held, and how that ended.
struct Holding {
  enum class Ending : std::uint8_t { own, dropped, cut_by_model, still_running };

  friend bool operator==(const Holding&, const Holding&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Holding& holding) {
    return Hash::combine(std::move(state), holding.resources, holding.payer, holding.suspended.count());
  }

  Resources resources;  // of this many tasks:
  TaskCount tasks = 1;
  UserId payer;
  Ending ending = Ending::own;
  Name state;
  bool was_preempted = false;
  Duration suspended{};  // its cpus were lent out for this long
  Name partition;        // of several that the job names, the one that it ran in; or Kueue's flavors
};

// One agent, or else nodes as Slurm lists them.
using Place = std::pair<AgentId, Name>;

// Tasks of one job that ran together.
struct Span {
  friend bool operator==(const Span&, const Span&) = default;

  bool was_preempted() const { return holding != nullptr && holding->was_preempted; }

  TaskCount count = 0;
  Period period;
  const Holding* holding = nullptr;  // null if they held what the job declares, and ended by themselves
  const Place* place = nullptr;      // null if that is not kept
};

// What became of one job, in the record or in a simulation.
struct JobResult {
  bool started() const { return !spans.empty(); }
  Instant start() const { return spans.front().period.from; }
  Instant end() const;
  void add(const Span& span);
  // A preemption ended it for good.
  bool was_killed() const;

  absl::InlinedVector<Span, 1> spans;  // in the order of their starts
  std::vector<Period> later_waits;     // one after each preemption; it ends `never` if the job did not run again
  Instant eligible = Instant::min();   // where that was after its row's arrival; it may be `never`
  bool finished = false;               // every task ran to its own end
  bool is_absent = false;              // the job is no part of this side of a replay
  bool is_refused = false;             // the policy would never let it start
  bool was_in_circle = false;          // of Workloads that evict each other
};

struct JobRow {
  JobSubmitted as_submitted() const;
  // What people call it.
  JobId shown_id() const { return spec->declared.is_pod() ? JobId(spec->declared.pod->name) : id; }
  Resources held_in(const Span& span) const;
  ResourceTime used_in(const JobResult& result) const;
  // What the span used within the period. Its suspension is spread evenly.
  ResourceTime used_in(const Span& span, const Period& period) const;
  // Where it ran, or else as it names them.
  const Name& partition_in(const Span& span) const {
    return span.holding == nullptr || span.holding->partition.empty() ? spec->declared.partition
                                                                      : span.holding->partition;
  }
  Instant eligible_in(const JobResult& result) const { return std::max(arrival, result.eligible); }
  // It waits from its arrival, but a simulation submits it only now.
  Instant release() const { return std::max(arrival, held_until); }

  JobId id;
  const JobSpec* spec = nullptr;
  Instant submit;
  Instant arrival;  // when it became eligible, or could have, if other jobs decide that
  Instant withdrawn = never;
  Instant held_until = Instant::min();
  std::optional<Duration> duration;
  JobResult recorded;
  bool is_chained = false;  // a simulation submits it once the jobs before it in its chain are over
  bool is_absent = false;   // from a simulation of this table
};

using JobIndex = std::size_t;

// Keeps one copy of each value, for as long as any copy of itself lives.
template <class Value>
class Interned {
 public:
  const Value* operator()(Value value) { return &*values_->insert(std::move(value)).first; }

 private:
  std::shared_ptr<absl::node_hash_set<Value>> values_ = std::make_shared<absl::node_hash_set<Value>>();
};

class JobTable : public std::deque<JobRow> {
 public:
  // A row for the job, which is not yet added. Its id and duration are taken out of the spec.
  JobRow row_for(JobSpec spec, Instant submit);
  // The same for another scheduler's job, with its run. The record ends at `record_end`.
  JobRow row_for(JobSpec spec, const ObservedJob& job, Instant record_end);

  template <class Change>
  void change_spec(JobRow& job, Change change) {
    JobSpec spec = *job.spec;
    change(spec);
    job.spec = specs_(std::move(spec));
  }
  // Stable.
  void sort_by_arrival();

  Interned<Holding> holdings;
  Interned<Place> places;

 private:
  Interned<JobSpec> specs_;
};

// The job as it would be submitted, with all that it was given. Its `resources` are those that are shared out.
JobSubmitted declared_job(const ObservedJob& observed);

// Whether the type of its GPUs was the scheduler's choice.
bool asked_for_any_gpu(const ObservedJob& job);
Resources without_gpu_types(const Resources& resources);

}  // namespace fairledger
