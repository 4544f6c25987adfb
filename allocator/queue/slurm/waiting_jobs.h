#pragma once

#include <absl/container/btree_set.h>

#include <queue>

#include "allocator/books/books.h"
#include "allocator/queue/slurm/forecast.h"
#include "allocator/site/filters.h"

// Ordering: the waiting jobs, in Slurm's order. A class of jobs is kept together, so that a pass steps over all at
// once.
namespace fairledger::slurm {

using site::JobClass;
using site::NodeIndex;
using site::NodeSet;

struct ClassQueue;

// A job's place in the order, in one of its partitions. Lower goes first.
struct Turn {
  site::Rank rank;
  internal::Job* job = nullptr;
  ClassQueue* jobs = nullptr;
};
bool operator<(const Turn& a, const Turn& b);

struct PartitionQueue {
  absl::btree_set<Turn> first_turns;  // of each class that can start
};

struct ClassQueue : JobClass {
  // If so, none of them counts as a running job already.
  bool start_whole() const { return shape.tasks == job.tasks; }
  internal::Job& oldest() const { return *by_age.begin()->second; }

  site::ClassKey key;
  PartitionQueue* partition_queue = nullptr;
  internal::JobQueue by_age;
  Forecasts forecasts;
  std::optional<Turn> listed;  // in its partition's first turns
};

class WaitingJobs {
 public:
  WaitingJobs(internal::Books& books, site::State& site) : books_(books), site_(site) {}

  void add(internal::Job& job);
  // After some or all of its tasks have stopped waiting.
  void review(internal::Job& job);
  // Before a pass: works out the priorities, if they are due.
  void bring_up_to_date();

  // One for each of its partitions.
  const absl::InlinedVector<ClassQueue*, 1>& classes_of(internal::Job& job);
  Turn turn_of(internal::Job& job, ClassQueue& jobs) const;
  bool any_can_start();
  std::map<Name, PartitionQueue>& partitions() { return partitions_; }
  absl::node_hash_map<site::ClassKey, ClassQueue>& classes() { return classes_; }

 private:
  void follow_site();
  void evaluate(ClassQueue& jobs);
  void remove(internal::Job& job);
  void unlist_all();

  internal::Books& books_;
  site::State& site_;
  std::uint64_t site_version_ = 0;
  std::uint64_t order_version_ = 0;
  std::map<Name, PartitionQueue> partitions_;
  absl::node_hash_map<site::ClassKey, ClassQueue> classes_;
  absl::flat_hash_map<const internal::Job*, absl::InlinedVector<ClassQueue*, 1>> classes_of_job_;
  absl::flat_hash_set<internal::Job*> partly_started_;  // gangs, whose shape is looked at again before the next pass
  absl::flat_hash_set<ClassQueue*> unlisted_;
  std::int64_t startable_classes_ = 0;
};

// One way down the order. The jobs that wait must stay the same while it lasts.
class Walk {
 public:
  // With `is_thorough` it steps over nothing, and also comes to the jobs that can never start.
  Walk(WaitingJobs& waiting, bool is_thorough);

  // Nothing at the end. Of the jobs in the class of the last, the next comes only if go_on_with() was called.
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
