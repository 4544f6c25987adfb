#pragma once

#include <absl/container/inlined_vector.h>
#include <optional>
#include <string_view>
#include "ledger/period.h"
#include "ledger/records/observed_job.h"

namespace fairledger::sacct {

// What Slurm measured of one step. Sizes are those of all its tasks together.
struct Step {
  // Reads TRESUsageInTot, as in "cpu=00:00:18,mem=221851648,gres/gpuutil=87".
  void add_usage(std::string_view cell);

  std::optional<std::int64_t> number;  // none for the script, and for the step that holds its logins
  bool is_extern = false;
  Period period;  // which ends `never` if it has not ended
  Duration cpu_time{};
  std::optional<Amount> memory;
  bool lacks_tasks = false;           // so that the memory of its largest task says nothing of all
  std::optional<Amount> gpu_percent;  // of one GPU
  std::optional<Amount> gpu_memory;
};

// In MB, from bytes, or from a number with K, M, G, T or P. Nothing for an empty cell.
std::optional<Amount> parse_size(std::string_view cell);

// Adds up the steps of one run.
class StepFold {
 public:
  // Why some of the use is unknown, though Slurm measures it.
  enum class Lack : std::uint8_t { nothing, steps, tasks, unreadable };
  struct Result {
    MeasuredUse use;
    Lack lack = Lack::nothing;
  };

  // `cpu_time` is that of the job's own row, which sacct adds up from the steps that it shows.
  explicit StepFold(Duration cpu_time = {}) : cpu_time_(cpu_time) {}

  void add(const Step& step) { steps_.push_back(step); }
  void spoil() { is_spoilt_ = true; }
  // `has_cpu_time` and `has_memory` say whether the dump has a column for that.
  Result result_for(const ObservedJob& job, bool has_cpu_time, bool has_memory) const;

 private:
  bool misses_steps(const ObservedJob& job, bool has_memory) const;
  std::optional<Amount> peak_of(std::optional<Amount> Step::*size) const;
  std::optional<Amount> gpu_utilization_of(const ObservedJob& job) const;

  Duration cpu_time_;
  absl::InlinedVector<Step, 3> steps_;
  bool is_spoilt_ = false;
};

}  // namespace fairledger::sacct
