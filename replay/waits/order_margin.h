#pragma once

#include "replay/waits/waiting_class.h"

namespace fairledger::audit {

// A job that waits, in one of its partitions.
struct Contender {
  site::Rank rank;
  const WaitingClass* jobs = nullptr;
  const WaitingClass::InPartition* in_partition = nullptr;
  const Wait* wait = nullptr;
};

// Tells an order that is sure from one that lies within our error in priorities: usage, and the time at which Slurm
// worked it out, may be a little off, and a near tie of two accounts can move a user by many ranks.
class OrderMargin {
 public:
  explicit OrderMargin(site::State& site) : site_(site) {}

  // True if `first` outranks `second` by more than that error. The site's order is up to date.
  bool surely_outranks(const Contender& first, const Contender& second, Instant now);
  // After a change of the rules.
  void forget() { order_version_.reset(); }

 private:
  // An entry of usage, as of the last tick.
  struct Bounds {
    Int128 least;
    Int128 at_tick;
    Int128 most;
  };

  void follow_site(Instant now);
  // The points of fair share of the two, with the usage tilted against the first.
  std::pair<site::Points, site::Points> tilted_points(std::size_t against, std::size_t in_favour_of, Instant now);

  site::State& site_;
  std::optional<std::uint64_t> order_version_;
  std::optional<site::FairShares> shares_;
  std::vector<Bounds> usage_;
  std::map<std::pair<std::string, bool>, std::size_t> numbers_;  // of the roles, and of each one's users
  std::vector<std::vector<std::size_t>> paths_;                  // of each entry: those numbers, from the top
  absl::flat_hash_map<std::pair<std::size_t, std::size_t>, std::pair<site::Points, site::Points>> points_;
};

}  // namespace fairledger::audit
