#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/history/observed_history.h"

namespace fairledger {

// The tasks of one of Slurm's arrays that have not started share a row, whose id is like "98_[5-9,12%2]".
struct TaskRange {
  static constexpr std::size_t max_tasks = 4'000'001;  // Slurm's own limit

  // Nothing for any other id. Refuses a range that is malformed or too large.
  static std::optional<TaskRange> parse(std::string_view id);

  std::string array;
  std::vector<std::uint32_t> tasks;
  std::optional<std::size_t> at_once;
  bool is_cut = false;  // sacct ended it with "...", so some tasks are missing
};

// Whether the job's row is such a range.
bool is_task_range(const ObservedJob& job);

// Visits a job for each task of these rows that has no row of its own. Those past the array's throttle are held.
void for_each_waiting_task(const ObservedHistory& history, const std::vector<ObservedJob>& ranges,
                           const std::function<void(ObservedJob&)>& visit);

}  // namespace fairledger
