#pragma once

#include "replay/audit/waits/holding_time.h"
#include "replay/audit/waits/reasons.h"
#include "replay/audit/waits/wait_tally.h"

namespace fairledger::audit {

// Tallies what was scarce, and who held it, while jobs waited for resources.
class Shortages {
 public:
  // Like jobs that do not fit on the nodes that they may use.
  struct Waiting {
    const LikeJobs* likes;
    NodeSet usable;
    std::int64_t jobs;
  };

  Shortages(RecordedQueue& queue, const WaitQuestion& question) : queue_(queue), question_(question) {}

  void add(const std::vector<Waiting>& waiting, Duration length);
  // Every run must be noted as it starts and ends.
  void note(const RecordedNodes::Run& run, int sign);
  // Once. Sets its `shortages` and `held_by`.
  void finish(Waits& waits);

 private:
  struct Sums {
    HoldingTime holding;
    Duration length{};
    AmountTime capacity;
    AmountTime busy;
    AmountTime held_by_itself;
    std::map<Name, AmountTime> others;
  };

  void add_shortage(const Name& partition, const Kind& resource, const NodeSet& nodes, Duration length);
  void tally(const RecordedNodes::Run& run);

  RecordedQueue& queue_;
  const WaitQuestion& question_;
  std::map<std::pair<Name, Kind>, Sums> shortages_;
  std::map<Kind, HoldingTime> wanted_;  // on the nodes that any of the jobs waits for
  absl::flat_hash_map<const RecordedJob*, ResourceTime> held_;
};

}  // namespace fairledger::audit
