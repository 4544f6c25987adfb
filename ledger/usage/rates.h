#pragma once

#include <compare>
#include <map>
#include <string>

#include "ledger/usage/resource_time.h"

namespace fairledger {

// Money, in billionths.
struct Money {
  static constexpr int decimals = 9;

  Int128 billionths = 0;

  friend auto operator<=>(Money, Money) = default;
};

// A price for each resource-hour, by the GB for `mem` and `disk`.
struct Rates {
  static constexpr Int128 highest_price = Int128{1'000'000'000'000'000'000};

  std::map<Kind, Money> prices;
  std::string currency;

  // Each resource's part is rounded to the nearest billionth.
  Money cost_of(const ResourceTime& used) const;
};

}  // namespace fairledger
