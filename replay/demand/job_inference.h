#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include "ledger/history/observed_history.h"
#include "ledger/records/stated_options.h"
#include "replay/demand/job_table.h"
#include "replay/demand/niceness.h"

namespace fairledger {

// Works out what Slurm's jobs asked for. Their rows state a part of that, and for the rest it goes by what the record
// shows. docs/slurm-scheduler.md has each inference. It does nothing unless the history has Slurm's settings.
class JobInference {
 public:
  // Reads the jobs of the period.
  JobInference(const ObservedHistory& history, const Period& period, const std::vector<TimedEvent>& config_changes);

  // With `declared`, `given`, `after` and `was_put_off`. `is_running` keeps what it was given, and where.
  JobSpec spec_of(const ObservedJob& job, bool is_running = false);

  // How many of the jobs so far each inference has touched.
  Notes notes() const;

 private:
  // A user's jobs that ask for the same.
  using JobKind = std::tuple<UserId, Resources, Name>;
  struct Submission {
    Instant time;
    Duration time_limit;
    const Name* partition;
  };
  struct OfKind {
    std::set<Name> partitions;  // that it is known to name together
    std::set<Name> seen;
    std::vector<Submission> submissions;
  };
  struct Array {
    std::vector<std::pair<Instant, int>> changes;  // of the number that run
    std::vector<Instant> eligible;
    bool was_at_its_limit = false;
    TaskCount limit = 0;
    bool is_inferred = false;
  };
  struct Excess {
    bool is_whole_node = false;
    bool is_explained = false;
  };
  enum Inferred : std::uint8_t {
    exclusive,
    partitions,
    any_nodes,
    nice,
    array_limit,
    features_dropped,
    inferred_count
  };

  void see(const ObservedJob& job);
  void conclude();
  Excess excess_of(const ObservedJob& job) const;
  bool has_its_features(const ObservedJob& job) const;
  Name partitions_of(const ObservedJob& job, const StatedOptions& stated);
  JobOptions options_of(const ObservedJob& job, const StatedOptions& stated, const Excess& excess);
  void count(Inferred inferred, const ObservedJob& job) {
    notes_.at(inferred).count(job.role, job.user, job.shown_id());
  }

  std::shared_ptr<const site::Rules> rules_;  // the last; null without Slurm's settings
  std::map<AgentId, Resources> nodes_;        // each as it last was
  std::optional<Niceness> niceness_;
  absl::node_hash_map<JobKind, OfKind> kinds_;
  absl::flat_hash_map<std::pair<UserId, JobId>, Array> arrays_;
  absl::flat_hash_set<std::tuple<UserId, Name, Name>> spread_freely_;    // by features and partition
  absl::flat_hash_map<std::pair<UserId, Name>, bool> always_exclusive_;  // by partition
  std::array<Note, inferred_count> notes_;
};

// Within this long, Slurm sees that what a job waited for has ended.
constexpr Duration dependency_reaction = std::chrono::minutes(1);

}  // namespace fairledger
