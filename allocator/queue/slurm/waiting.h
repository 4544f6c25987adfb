#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include <queue>

#include "allocator/queue/slurm/fair_share.h"
#include "allocator/queue/slurm/priority.h"
#include "allocator/queue/slurm/selection.h"

// Ordering: the waiting jobs, in Slurm's order. Like jobs are kept together, so that a pass steps over all at once.
namespace fairledger::slurm {

struct JobClass;

// A job's place in the order. Lower goes first.
struct Turn {
  friend bool operator<(const Turn& a, const Turn& b) {
    return std::tie(b.preemption_depth, b.has_reservation, b.tier, b.priority, a.place) <
           std::tie(a.preemption_depth, a.has_reservation, a.tier, a.priority, b.place);
  }

  int preemption_depth = 0;
  bool has_reservation = false;
  std::int64_t tier = 0;
  std::int64_t priority = 0;
  internal::QueuePlace place;
  internal::Job* job = nullptr;
  JobClass* likes = nullptr;
};

struct PartitionQueue {
  NodeSet nodes;
  Resources total;
  absl::btree_set<Turn> first_turns;  // of each class that can start
};

// Waiting jobs that differ only in their age, so that the oldest goes first.
struct JobClass {
  using Key = std::tuple<const Terms*, FrameworkId, Name, Resources, TaskCount, TaskCount, bool, Duration::rep,
                         std::string, Name, bool>;

  Key key;
  const Terms* terms = nullptr;
  PartitionQueue* partition = nullptr;
  NodeSet nodes;  // of the partition, those that their wishes admit
  Name reservation;
  Shape shape;               // of a gang, or else of one task
  bool starts_whole = true;  // so none of them counts as a running job already
  std::shared_ptr<Nodes::Need> need;
  Request request;
  std::string refusal;  // why they can never start; empty if they can
  FixedPoints fixed;
  std::size_t usage_place = 0;
  internal::JobQueue jobs;
  std::optional<Turn> listed;  // in its partition's first turns
};

class WaitingJobs {
 public:
  WaitingJobs(internal::Books& books, const Rules& rules, DecayedUsage& usage, Nodes& nodes, Limits& limits);

  void add(internal::Job& job);
  // After some or all of its tasks have stopped waiting.
  void review(internal::Job& job);
  // Before a pass: works out the priorities, if they are due.
  void bring_up_to_date();

  JobClass& class_of(internal::Job& job);
  Turn turn_of(internal::Job& job, JobClass& likes) const;
  Priority priority_of(const JobSubmitted& job, const UserId& user, Instant submitted);
  bool any_can_start() const { return startable_classes_ > 0 || !partly_started_.empty(); }

  std::map<Name, PartitionQueue>& partitions() { return partitions_; }
  absl::node_hash_map<JobClass::Key, JobClass>& classes() { return classes_; }

 private:
  PartitionQueue& partition_of(const Terms& terms);
  JobClass make_class(const JobSubmitted& job, const UserId& user, Shape shape);
  void remove(internal::Job& job);
  void list(JobClass& likes);

  internal::Books& books_;
  const Rules& rules_;
  DecayedUsage& usage_;
  Nodes& nodes_;
  Limits& limits_;
  FairShares fair_shares_;
  std::map<Name, PartitionQueue> partitions_;
  absl::node_hash_map<JobClass::Key, JobClass> classes_;
  absl::flat_hash_map<const internal::Job*, JobClass*> class_of_job_;
  absl::flat_hash_set<internal::Job*> partly_started_;  // gangs, whose shape is looked at again before the next pass
  absl::flat_hash_set<JobClass*> unlisted_;
  std::int64_t startable_classes_ = 0;
};

// One way down the order. The jobs that wait must stay the same while it lasts.
class Walk {
 public:
  // With `is_thorough` it steps over nothing, and also comes to the jobs that can never start.
  Walk(WaitingJobs& waiting, bool is_thorough);

  // Nothing at the end. Of the jobs like the last, the next comes only if go_on_with() was called.
  std::optional<Turn> next();
  void go_on_with(const Turn& turn);
  void leave(const PartitionQueue& partition);

 private:
  struct Cursor {
    friend bool operator<(const Cursor& a, const Cursor& b) { return b.turn < a.turn; }

    Turn turn;
    std::optional<absl::btree_set<Turn>::const_iterator> among_firsts;
  };

  WaitingJobs& waiting_;
  bool is_thorough_;
  std::priority_queue<Cursor> cursors_;
  absl::flat_hash_set<const PartitionQueue*> left_;
  std::optional<Turn> last_;
};

}  // namespace fairledger::slurm
