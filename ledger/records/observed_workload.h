#pragma once

#include <optional>
#include <vector>
#include "allocator/constraints.h"
#include "allocator/name.h"

namespace fairledger {

// What Kueue did with one Workload. It holds quota, and its pods hold what is billed.
struct ObservedWorkload {
  // From entering the queue to giving back its quota. Its times are in the order of these fields.
  struct Attempt {
    Instant latest() const { return left.value_or(evicted.value_or(admitted.value_or(reserved.value_or(queued)))); }
    friend bool operator==(const Attempt&, const Attempt&) = default;

    Instant queued;
    std::optional<Instant> reserved;  // it got its quota
    std::optional<Instant> admitted;  // and had passed its admission checks
    std::optional<Instant> evicted;
    std::optional<Instant> left;  // the queue, or its quota, before the Workload's end
    Name cluster_queue;
    Name flavors;              // as allocator/site/kueue/request.h has them
    Name reason;               // of its eviction, in Kueue's word
    JobId by;                  // the uid of the Workload for which that was
    bool is_inferred = false;  // nobody saw it, and it may stand for several
  };

  // Refuses one without pods, or with times out of order.
  void check() const;
  std::string_view space() const { return job.text().substr(0, job.text().find('/')); }
  bool is_lost() const;
  friend bool operator==(const ObservedWorkload&, const ObservedWorkload&) = default;

  JobId uid;
  JobId job;    // its namespace, and the name of its owner
  Name object;  // its own name
  RoleId role;
  UserId user;
  Name queue;  // its LocalQueue, with the namespace
  Name priority_class;
  std::int32_t priority = 0;
  std::vector<PodSet> sets;  // the one with the most GPUs, or else cpus, is first
  Instant created;
  Instant first_seen;
  Instant seen;
  std::optional<Instant> end;
  Name state;                  // at its end
  std::int64_t evictions = 0;  // by Kueue's count
  std::vector<Attempt> attempts;
};

}  // namespace fairledger
