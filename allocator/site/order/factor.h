#pragma once

#include <compare>
#include <cstdint>

#include "allocator/decimal.h"

namespace fairledger::site {

// A number from 0 to under 4, with 62 binary places. Slurm uses floating point here, which no decision of ours may.
struct Factor {
  static constexpr unsigned places = 62;

  static constexpr Factor one() { return {std::uint64_t{1} << places}; }
  // At most 1. Zero if `whole` is.
  static Factor ratio(Int128 part, Int128 whole);
  // 2^-(numerator / denominator)
  static Factor half_to_the(Int128 numerator, Int128 denominator);

  // `amount` is not negative. Rounds down.
  constexpr Int128 of(Int128 amount) const {
    return (amount >> places) * bits + ((amount & (one().bits - 1)) * bits >> places);
  }
  constexpr Factor complement() const { return {one().bits - bits}; }

  friend constexpr Factor operator*(Factor a, Factor b) {
    return {static_cast<std::uint64_t>(__uint128_t{a.bits} * b.bits >> places)};
  }
  friend constexpr Factor operator+(Factor a, Factor b) { return {a.bits + b.bits}; }
  friend constexpr Factor operator/(Factor a, std::uint64_t divisor) { return {a.bits / divisor}; }
  friend constexpr auto operator<=>(Factor, Factor) = default;

  std::uint64_t bits = 0;
};

}  // namespace fairledger::site
