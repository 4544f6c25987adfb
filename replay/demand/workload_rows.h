#pragma once

#include <span>
#include "replay/demand/job_table.h"
#include "replay/demand/workload_runs.h"

namespace fairledger {

// One job for these attempts of a Workload, with a span for each that ran or was evicted. The row is not yet added.
JobRow row_of_workload(std::span<const WorkloadRun> runs, JobSubmitted declared, Instant record_end, JobTable& table);

// Makes the pods of a gang, or of a Job that Kueue has admitted, start together.
class PodGangs {
 public:
  // The pod's row has this index.
  void add(const ObservedJob& pod, JobIndex index);
  void join(JobTable& jobs) const;

 private:
  struct Gang {
    TaskCount size = 0;
    std::vector<JobIndex> members;
  };

  std::map<std::string, Gang> gangs_;
};

}  // namespace fairledger
