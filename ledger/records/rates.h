#pragma once

#include <map>
#include <string>
#include <vector>

#include "ledger/money.h"
#include "ledger/period.h"

namespace fairledger {

// Prices for some of the use. A condition that is empty takes all.
struct RateEntry {
  Name partition;
  Name qos;
  RoleId role;  // with all below it
  UserId user;
  Period period;
  std::map<Kind, Money> prices;
  Name state;  // in which the run ended
  std::map<Name, Name> node_labels;
  Name node_feature;  // Slurm's, in lower case

  bool goes_by_node() const { return !node_labels.empty() || !node_feature.empty(); }

  friend bool operator==(const RateEntry&, const RateEntry&) = default;
};

// A price for each resource-hour, by the GB for `mem` and `disk`.
struct Rates {
  static constexpr Int128 highest_price = Int128{1'000'000'000'000'000'000};

  std::map<Kind, Money> prices;
  std::string currency;
  std::vector<RateEntry> entries;  // for each resource, the last that matches and prices it wins

  // By `prices` alone. Each resource's part is rounded to the nearest billionth.
  Money cost_of(const ResourceTime& used) const;
  // Whether any price is for this resource.
  bool names(const Kind& resource) const;
  bool go_by_state() const;

  friend bool operator==(const Rates&, const Rates&) = default;
};

}  // namespace fairledger
