#pragma once

#include "allocator/books/entities.h"
#include "allocator/site/indexed_list.h"
#include "allocator/site/kueue/request.h"

namespace fairledger::kueue {

// A Workload's place in the order. Lower goes first.
struct Rank {
  friend auto operator<=>(const Rank&, const Rank&) = default;

  std::int64_t lack_of_priority = 0;
  Instant queued;
  std::uint64_t serial = 0;
};

struct LikeWorkloads;

// A job that names a queue, from its submission until nothing of it waits or runs.
struct Workload {
  std::int64_t priority() const { return -rank.lack_of_priority; }

  internal::Job* job = nullptr;
  Rank rank;
  LikeWorkloads* like = nullptr;  // while it is pending
  // Once it is admitted:
  std::optional<Instant> admitted;
  Member* queue = nullptr;
  Charges charges;
  std::size_t place_in_queue = 0;
  internal::Recipient* recipient = nullptr;  // of its tasks
};

// Pending Workloads that make the same request. If one is inadmissible, all are.
struct LikeWorkloads {
  const RequestKey* key = nullptr;
  Request request;
  absl::btree_map<Rank, Workload*> by_rank;
  std::uint64_t tried_in = 0;  // the last period of its cohort in which it was inadmissible
};

// The Workloads that hold quota, by the index of their queue.
using Holders = std::vector<site::IndexedList<Workload, &Workload::place_in_queue>>;

}  // namespace fairledger::kueue
