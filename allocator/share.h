#pragma once

#include <compare>
#include <cstdint>
#include <utility>

#include "allocator/amount.h"

namespace fairledger {

// A positive weight, in millionths.
struct Weight {
  static constexpr int decimals = 6;
  static constexpr std::int64_t max_millionths = 1'000'000'000'000'000'000;

  std::int64_t millionths = 1'000'000;

  friend bool operator==(Weight, Weight) = default;
};

// A dominant share divided by a weight, compared exactly.
struct WeightedShare {
  Fraction share;
  Weight weight;

  friend std::strong_ordering operator<=>(const WeightedShare& a, const WeightedShare& b) {
    if (a.weight == b.weight) {
      return a.share <=> b.share;
    }
    return product(a.share.numerator, b.share.denominator, b.weight.millionths) <=>
           product(b.share.numerator, a.share.denominator, a.weight.millionths);
  }

 private:
  // Three factors of 63 bits, as the high 128 and the low 64 bits of their product.
  static std::pair<Uint128, std::uint64_t> product(std::int64_t a, std::int64_t b, std::int64_t c) {
    const auto ab = static_cast<Uint128>(Int128{a} * b);
    const Uint128 low = Uint128{static_cast<std::uint64_t>(ab)} * static_cast<std::uint64_t>(c);
    return {(ab >> 64U) * static_cast<std::uint64_t>(c) + (low >> 64U), static_cast<std::uint64_t>(low)};
  }
};

}  // namespace fairledger
