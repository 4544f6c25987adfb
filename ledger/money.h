#pragma once

#include <compare>

#include "ledger/resource_time.h"

namespace fairledger {

// Money, in billionths.
struct Money {
  static constexpr int decimals = 9;
  static constexpr Int128 cent = 10'000'000;

  Int128 billionths = 0;

  Money& operator+=(Money other);
  Money operator-() const { return {-billionths}; }
  friend Money operator+(Money a, Money b) { return a += b; }
  friend Money operator-(Money a, Money b) { return a += -b; }
  friend auto operator<=>(Money, Money) = default;
};

// Half to even.
Money rounded_to_cents(Money money);
// What `used` costs at `price` an hour: to the nearest billionth; and rounded just once, to cents.
Money cost_at(Money price, const Kind& resource, AmountTime used);
Money cost_in_cents_at(Money price, const Kind& resource, AmountTime used);
// In the unit of a price, to the nearest billionth.
Int128 billionths_of_hours(const Kind& resource, AmountTime used);

}  // namespace fairledger
