#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/node_hash_map.h>

#include <functional>

#include "replay/audit/waits/recorded_rules.h"

namespace fairledger::audit {

// Waiting jobs that differ only in their age.
struct LikeJobs {
  const RecordedJob* sample = nullptr;
  Name partition;
  Name where;  // the same, or the nodes that they wish for
  RecordedNodes::Need need;
  RecordedRules::Standing standing;
  std::string refusal;  // a limit that bars them whatever runs
  absl::btree_set<JobIndex> jobs;
};

// Plays a record, and has the queue, the nodes and the rules as they were at each moment.
class RecordedQueue {
 public:
  // Any of these may be empty.
  struct Listener {
    // Nothing changes in the stretch. It returns how far it has dealt with that, and is called again for the rest.
    std::function<Instant(const Period& stretch)> passes;
    // After a job has joined or left its likes.
    std::function<void(const LikeJobs&, JobIndex, int sign)> waits;
    std::function<void(const RecordedNodes::Run&, int sign)> runs;
    // Before a job that starts now is on its nodes, and while it still waits.
    std::function<void(JobIndex)> starts;
    // The policy, the nodes or their outages have changed. All jobs cease to wait before, and begin again after.
    std::function<void()> reconfigured;
  };
  struct Reserved {
    const slurm::Reservation* reservation;
    NodeSet nodes;
  };

  // The record must outlive it.
  explicit RecordedQueue(const QueueRecord& record);

  // Once, from the start of the record's period.
  void play(Listener listener, Instant end, const Progress& progress = {});

  const QueueRecord& record() const { return record_; }
  Instant now() const { return now_; }
  RecordedNodes& nodes() { return nodes_; }
  RecordedRules& rules() { return rules_; }
  // By their oldest jobs.
  const std::map<JobIndex, const LikeJobs*>& waiting() const { return by_age_; }
  const LikeJobs& likes_of(JobIndex job) const { return *likes_of_job_.at(job); }
  Rank rank_of(const LikeJobs& likes, JobIndex job);
  // Of two jobs that wait, by more than our priorities can be off.
  bool is_surely_ahead(JobIndex first, JobIndex second);
  // Those that have not ended, by their starts.
  const std::vector<Reserved>& reservations() const { return reservations_; }
  // Down, drained or reserved now.
  const NodeSet& out() const { return out_; }
  // Whether any node is out, or will be reserved.
  bool has_outages() const { return has_outages_; }

 private:
  enum class Step : std::uint8_t { ends, is_withdrawn, arrives, starts };
  struct Change {
    Instant time;
    Step step;
    JobIndex job;
  };
  using Key = std::tuple<Tenant, Name, Name, Name, Name, Resources, Resources, TaskCount, TaskCount, Duration::rep,
                         bool, std::string_view>;

  static Key key_of(const RecordedJob& job);
  std::vector<Change> changes() const;
  Instant next_config_change() const;
  void reconfigure();
  void find_reservations();
  void enqueue(JobIndex index);
  void dequeue(JobIndex index);
  void start_all(std::vector<JobIndex>& jobs);
  void end_run(JobIndex index);

  const QueueRecord& record_;
  Listener listener_;
  Instant now_;
  ClusterConfig config_;
  std::size_t next_event_ = 0;
  std::size_t next_sighting_ = 0;
  Instant next_reservation_edge_ = Instant::min();
  RecordedNodes nodes_;
  RecordedRules rules_;
  std::vector<Reserved> reservations_;
  NodeSet out_;
  bool has_outages_ = false;
  absl::node_hash_map<Key, LikeJobs> likes_;
  std::map<JobIndex, const LikeJobs*> by_age_;
  absl::flat_hash_map<JobIndex, LikeJobs*> likes_of_job_;
};

}  // namespace fairledger::audit
