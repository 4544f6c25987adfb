#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <string>
#include <vector>

#include "allocator/site/rules/rules.h"
#include "ledger/history/holdings.h"

namespace fairledger::audit {

// Judges the offers of Slurm's scheduler by the site's tables. It shares their reader with the allocator, and no logic.
class SlurmChecks {
 public:
  // Every record, a cycle's after its check. `policy` is the one in force after it.
  void follow(const Record& record, const Policy& policy);
  // What the cycle's offers and preemptions break.
  std::vector<std::string> check(Instant now, const Cycle& cycle);

 private:
  struct Job {
    JobSubmitted declared;
    UserId user;
    TaskCount waiting = 0;
    TaskCount running = 0;
    Name partition;  // of several that it names, the one that it was last given
  };
  struct Held {
    std::map<JobId, std::int64_t> jobs;  // with the number of their parts
    Resources resources;
  };
  // Limits, with whose they are and whose work they count.
  struct Holder {
    std::string name;
    const std::vector<site::Limit>* limits;
    bool is_qos;
  };

  std::vector<Holder> holders_of(const Job& job) const;
  std::string scope_of(const Job& job, const Holder& holder, const site::Limit& limit) const;
  void count(const Job& job, const Resources& resources, int sign);
  void count_task(const Holdings::Task& task, int sign);
  void recount(const Policy& policy);
  Name partition_of(const Job& job) const {
    return job.partition.empty() ? rules_->partition_of(job.declared) : job.partition;
  }
  Duration time_limit_of(const Job& job) const {
    return rules_->partition(partition_of(job)).time_limit_of(job.declared);
  }
  void check_place(Instant now, const Offer& offer, const Job& job);
  void check_limits(const Offer& offer, const Job& job);
  void check_plan(Instant now, const Cycle& cycle, const PlannedStart& planned);
  void check_preemption(const Preemption& preemption);

  std::shared_ptr<const site::Rules> rules_;
  std::map<Name, std::vector<AgentId>> sorted_nodes_;
  Holdings holdings_{{.task_started = [this](const Holdings::Task& task) { count_task(task, +1); },
                      .task_ended = [this](const Holdings::Task& task, Instant /*time*/,
                                           const TaskEnded* /*ended*/) { count_task(task, -1); }}};
  absl::flat_hash_map<JobId, Job> jobs_;
  absl::flat_hash_map<std::string, Held> held_;
  std::vector<std::string> breaches_;
};

}  // namespace fairledger::audit
