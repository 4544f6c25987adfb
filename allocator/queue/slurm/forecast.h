#pragma once

#include <optional>

#include <vector>
#include "allocator/books/cluster.h"
#include "allocator/site/state.h"

namespace fairledger::slurm {

struct Forecast {
  Instant start;
  site::NodeSet nodes;
};

// When and where a job of one class would fit, if running work lasts to its time limits. Most plans are as in the pass
// before, so each answer is kept until one of its nodes changes.
class Forecasts {
 public:
  // As in Slurm, running work is taken away in ever longer batches, so the start may be later than it need be.
  // Nothing if that is after `latest`. The class must not have been evaluated again since the first call.
  std::optional<Forecast> start_on(const internal::Cluster& cluster, site::State& site, const site::JobClass& jobs,
                                   const site::NodeSet& usable, Instant now, Instant latest);

 private:
  // Where the batches end also depends on the work on other nodes: the next end after `time` was in this range.
  struct NextEnd {
    Instant time;
    Instant after;
    Instant by;
  };
  struct Known {
    site::NodeSet usable;
    Instant first_end;  // on those nodes; the answer holds until then
    absl::InlinedVector<NextEnd, 4> next_ends;
    Forecast forecast;
  };

  static bool find(const internal::Cluster& cluster, site::State& site, const site::JobClass& jobs, Instant first_room,
                   Instant soon, Instant latest, Known& known);

  std::vector<Known> known_;
  std::uint64_t changes_seen_ = 0;
};

}  // namespace fairledger::slurm
