#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <vector>

#include "replay/demand/demand.h"
#include "replay/simulation/engine.h"

namespace fairledger::model {

struct Recipient;

// A job from its arrival until nothing of it waits or runs.
struct LiveJob {
  struct Group {
    TaskCount count;
    Instant start;
    bool ends_at_withdrawal;
    bool running = true;
    const Holding* holding = nullptr;  // as in a Span
    Instant end = never;               // of its own work
  };

  JobIndex index = 0;   // in the demand
  std::size_t age = 0;  // lower is older
  const JobRow* row = nullptr;
  TaskLengths lengths;
  Resources shape;  // of one task, by name
  bool gang = false;
  bool startable = true;
  bool cut_short = false;
  std::map<JobId, int> evictions_by;
  bool is_submitted = true;  // not between its preemption and its return
  Recipient* recipient = nullptr;

  TaskCount waiting = 0;
  TaskCount running = 0;
  std::size_t run = 0;  // the next task is of this run, after `taken_of_run` others
  TaskCount taken_of_run = 0;
  std::vector<Group> groups;

  const JobId& id() const { return row->id; }
};

// The tasks of the modelled jobs: their ids, their ends, and what they used.
class Workload {
 public:
  // `changed` is called when tasks of a job end or are withdrawn. If none is left, the job is destroyed afterwards.
  Workload(Engine& engine, const Demand& demand, std::uint64_t nudge, std::function<void(LiveJob&)> changed);

  LiveJob& arrive(std::size_t index, bool gang);
  LiveJob* find(const JobId& id);
  bool awaits_release(JobIndex index) const { return results_[index].eligible == never; }
  template <class Visit>
  void for_each(Visit visit) {
    for (auto& [age, job] : by_age_) {
      visit(job);
    }
  }

  // Adds `count` of the job's tasks to `accept`, and takes their resources out of `pool`, reserved kinds first.
  void launch(LiveJob& job, TaskCount count, Resources& pool, Accept& accept);
  // The same for an offer that Slurm's scheduler has made for these tasks. They hold all of it.
  void launch_on_all(LiveJob& job, const JobTasks& tasks, Resources offered, Accept& accept);
  // Starts `count` of its tasks, which are all of one run, as one group. Returns the group's id.
  TaskId start_group(LiveJob& job, TaskCount count);
  void withdraw(LiveJob& job);
  // The allocator has ended its tasks. If it is to be submitted again, it begins afresh.
  void preempt(LiveJob& job, std::optional<Instant> resubmit_at);
  // Kueue's Workloads can evict each other in a circle without end. A simulation ends it: one that the same Workload
  // has evicted often comes back later each time. Where circles spread all the same, this refuses to go on.
  Duration pause_after_eviction(LiveJob& job, const JobId& by);
  // An agent went, with these tasks. Their jobs end there, and are not run again. Returns those jobs.
  std::vector<std::size_t> lose(const std::vector<TaskId>& tasks);

  Instant next_end() const { return ends_.empty() ? never : ends_.begin()->first; }
  void end_due_tasks();

  // The jobs that have come to their end since the last call.
  std::vector<JobIndex> take_ended() { return std::exchange(ended_, {}); }
  std::vector<JobResult> take_results();

  Interned<Holding> holdings;  // that the results point to

 private:
  // Groups of one job that end together.
  struct Batch {
    std::size_t age;
    std::size_t first;
    std::size_t last;
  };

  static TaskId task_id(const LiveJob& job, std::size_t group);
  Duration nudged(const LiveJob& job, Duration length) const;
  void schedule_end(const LiveJob& job, Instant end);
  void record_end(LiveJob& job, LiveJob::Group& group);
  void cut(LiveJob& job, bool all, std::string_view state);
  void review(LiveJob& job);
  void add_up(const LiveJob& job);

  Engine& engine_;
  const Demand& demand_;
  std::uint64_t nudge_;
  std::function<void(LiveJob&)> changed_;
  std::vector<JobResult> results_;
  std::vector<JobIndex> ended_;
  std::size_t arrivals_ = 0;
  std::uint64_t evictions_beyond_arrivals_ = 0;  // of jobs in circles, since it was last 0
  std::map<std::size_t, LiveJob> by_age_;
  absl::flat_hash_map<JobId, LiveJob*> by_id_;
  std::map<Instant, absl::InlinedVector<Batch, 1>> ends_;
};

}  // namespace fairledger::model
