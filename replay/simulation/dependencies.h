#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>

#include "replay/demand/demand.h"

// When jobs become eligible, where other jobs decide that.
namespace fairledger::model {

// Keeps back each chained job until those before it are over.
class Dependencies {
 public:
  explicit Dependencies(const Demand& demand);

  void job_is_over(JobIndex job, Instant now);
  Instant next_release() const { return due_.empty() ? never : due_.begin()->first; }
  // The job that `next_release` is for.
  JobIndex take_next() { return due_.extract(due_.begin()).value().second; }

 private:
  struct Link {
    std::size_t unfinished = 0;
    std::vector<JobIndex> after;
    Duration delay{};
  };

  void release(const Link& link, Instant time);

  const Demand& demand_;
  std::vector<Link> links_;
  absl::flat_hash_map<JobIndex, std::vector<std::size_t>> links_after_;
  std::set<std::pair<Instant, JobIndex>> due_;
};

// As in Slurm's accounts, a task of an array is eligible from when the array last fell below its limit.
void set_eligible_in_arrays(const Demand& demand, std::vector<JobResult>& results);

}  // namespace fairledger::model
