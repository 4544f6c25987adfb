#pragma once

#include "ledger/history/holdings.h"
#include "ledger/journal.h"
#include "replay/demand/job_table.h"

namespace fairledger {

// Follows decided history, and gives each job its row. Tasks that name no job become one, which arrives at their
// launch.
class JobFold {
 public:
  struct Options {
    bool is_simulated = false;  // a task that was cut short then tells nothing about its length
    // Each task has its place, and each submission its row. Without this, a job that comes back after a preemption is
    // the same job, if it first ran no earlier than `joins_from`.
    bool keeps_each_task = true;
    Instant joins_from = Instant::min();
    bool with_offers = false;
    std::function<bool(const JobSubmitted&)> is_wanted;                                 // empty takes all
    std::function<void(const Holdings::Task&, const JobRow&, Instant end)> task_ended;  // may be empty
  };

  explicit JobFold(Options options);
  JobFold(const JobFold&) = delete;
  JobFold& operator=(const JobFold&) = delete;
  ~JobFold() = default;

  void start_from(const AllocatorState& state);
  void follow(const Record& record);
  // Once. What still runs is taken up to `end`. The rows are in the order of their submission.
  JobTable finish(Instant end);

 private:
  // A job that waits or runs, or that may come back.
  struct Living {
    JobRow* row = nullptr;  // null if it is not wanted
    TaskCount unlaunched = 0;
    TaskCount running = 0;
    bool is_preempted = false;
    bool is_resized = false;
  };

  void follow(Instant time, const Event& event);
  Living& living(const JobId& job);
  JobRow* add_row(JobSpec spec, Instant time);
  void submit(const JobSubmitted& job, Instant time);
  void withdraw(const JobId& job, Instant time);
  void forget_if_over(const JobId& job);
  void start(const Holdings::Task& task);
  void end(const Holdings::Task& task, Instant time, Holding::Ending ending, const Name& state);
  void add_offer(const Holdings::Offered& offer, Instant end);

  Options options_;
  Holdings holdings_;
  JobTable table_;
  absl::flat_hash_map<JobId, Living> living_;
  absl::flat_hash_map<TaskId, JobRow*> jobless_;
};

// The jobs of a decided ledger from shortly before the period to its end, with each task. `see` hears of the state that
// it starts from, if any, and of each record.
JobTable decided_jobs(const Journal& journal, const Period& period, JobFold::Options options,
                      const Progress& progress = {},
                      const std::function<void(const AllocatorState*, const Record*)>& see = {});

}  // namespace fairledger
