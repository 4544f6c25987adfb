#pragma once

#include "ledger/period.h"
#include "replay/exactness.h"
#include "replay/shares/party.h"

namespace fairledger::audit {

// Carries a division on through the events after it. Work that got all it wanted goes on doing so, and other work
// keeps its share. What that adds to a branch, or to something scarce, a new division would take from the contended
// work there. So their ratio says how far the entitlements may have drifted, and when to divide again.
class CarriedShares {
 public:
  CarriedShares(Divider& divider, Figures figures);

  // Just after a division among these parties. `demand` is in each group of nodes, and last in the cluster.
  void begin(const std::vector<Party*>& parties, const Vector& capacity, const std::vector<Vector>& groups,
             const std::vector<Sums>& demand, Instant now);
  // It will not let a party's use cross this part of its entitlement unnoticed.
  void watch_for(double part) { watched_part_ = part; }
  // After some of its work has changed.
  void update(Party& party, Instant now);
  // Whether every drift, averaged over time, stays small to the end of the stretch.
  bool holds_through(const Period& stretch);

 private:
  using Exposed = absl::InlinedVector<const WorkKind*, 4>;  // of a party's work, that whose entitlement can move

  // How far a party's use has lain to one side of its entitlement, while that could move.
  struct Gaps {
    double seconds = 0;
    double sum = 0;   // parts of the entitlement times seconds
    double now = -1;  // negative while the use is clearly on the other side
  };
  struct PartyGaps {
    Instant since = never;
    std::vector<std::array<Gaps, 2>> below_and_above;  // by resource
  };

  // One resource, in a group of nodes or in the cluster.
  struct Pool {
    double capacity = 0;
    double entitled = 0;
    double contended = 0;
    bool has_run_out = false;
    Drift drift;
  };

  void begin_pools(const Vector& capacity, const std::vector<Vector>& groups, const std::vector<Sums>& demand);
  void join(Claimant& node);
  void set_tolerance(Party& party, Instant now);
  double tolerated_by_gaps(const Party& party, const Exposed& exposed, Instant now);
  double share_of(const Vector& amounts) const;
  void for_each_pool(const Claimant& leaf, std::size_t resource, const auto& visit);

  void entitle(WorkKind& kind) const;
  bool is_below_its_level(const Claimant& leaf, double margin);
  void set(Drift& drift, double part);

  Divider& divider_;
  double most_drift_;  // on average over time

  std::size_t sides_;  // of the entitlement on which gaps count: below, or both

  double watched_part_ = 0;
  std::uint64_t step_ = 0;
  Vector share_per_amount_;
  std::vector<Pool> pools_;  // by group and resource, with the cluster's last
  std::vector<Drift*> drifting_;
  std::vector<PartyGaps> gaps_;  // by party

  Vector change_;
};

}  // namespace fairledger::audit
