#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>

#include "allocator/resources.h"
#include "allocator/time.h"

namespace fairledger::internal {

struct Job;

// Jobs queue by the time of their submission, then by the order of it.
struct QueuePlace {
  Instant submitted = Instant::min();
  std::uint64_t serial = 0;

  QueuePlace next() const { return {submitted, serial + 1}; }

  friend auto operator<=>(const QueuePlace&, const QueuePlace&) = default;
};

using JobQueue = absl::btree_map<QueuePlace, Job*>;

// Waiting jobs, oldest first. A long queue is also indexed by shape, so that a search tries one job for all its likes:
// those of the same recipient that need the same.
class IndexedQueue {
 public:
  enum class Trial : std::uint8_t {
    passes,
    fails,        // and so would its likes on the same side of the horizon
    fails_alone,  // for a reason of its own
  };
  struct Search {
    QueuePlace from;
    bool tries_every_job = false;
    // Whether it goes on from an earlier search. It then uses the index only once that is cheaper than walking on.
    bool resumes = false;
    const Resources* room = nullptr;  // a job that needs more than this fails
  };

  IndexedQueue();
  IndexedQueue(const IndexedQueue&) = delete;
  IndexedQueue& operator=(const IndexedQueue&) = delete;
  ~IndexedQueue();

  bool empty() const { return jobs_.empty(); }
  auto begin() const { return jobs_.begin(); }
  auto end() const { return jobs_.end(); }
  auto lower_bound(const QueuePlace& place) const { return jobs_.lower_bound(place); }

  void add(Job& job);
  void remove(const Job& job);
  // Some of a gang's tasks were offered for or started, so it may need less than its likes.
  void note_part_taken(Job& job);

  // Null if none passes. `horizon` gives a length such that like jobs which both run longer, or both do not, fare the
  // same. `test` must not change how any job fares.
  Job* oldest_that(const Search& search, absl::FunctionRef<Duration()> horizon, absl::FunctionRef<Trial(Job&)> test);

 private:
  class Index;

  JobQueue jobs_;
  std::unique_ptr<Index> index_;  // null until a search needs it
};

}  // namespace fairledger::internal
