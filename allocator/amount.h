#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "allocator/decimal.h"

namespace fairledger {

// How many tasks.
using TaskCount = std::int64_t;

// A quantity of one resource, in thousandths. It is never negative: subtraction stops at zero.
class Amount {
 public:
  static constexpr int decimals = 3;

  constexpr Amount() = default;
  static constexpr Amount thousandths(std::int64_t count) { return Amount(count); }
  static constexpr Amount units(std::int64_t count) { return Amount(count * per_unit); }

  // The most that one value, or a whole cluster, may have. A few of them add up without overflow.
  static constexpr Amount max() { return units(1'000'000'000'000'000); }

  constexpr std::int64_t thousandths() const { return count_; }
  constexpr bool is_zero() const { return count_ == 0; }
  constexpr Amount rounded_up_to_unit() const { return units((count_ + per_unit - 1) / per_unit); }

  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  constexpr Amount& operator-=(Amount other) { return *this = *this - other; }
  friend constexpr Amount operator+(Amount a, Amount b) { return Amount(a.count_ + b.count_); }
  friend constexpr Amount operator-(Amount a, Amount b) {
    return Amount(std::max<std::int64_t>(a.count_ - b.count_, 0));
  }
  friend constexpr Amount operator*(Amount a, std::int64_t times) { return Amount(a.count_ * times); }
  // How many whole `b` there are in `a`.
  friend constexpr std::int64_t operator/(Amount a, Amount b) { return a.count_ / b.count_; }
  friend constexpr auto operator<=>(Amount, Amount) = default;

 private:
  static constexpr std::int64_t per_unit = 1000;
  explicit constexpr Amount(std::int64_t count) : count_(count) {}

  std::int64_t count_ = 0;
};

// An exact ratio.
struct Fraction {
  std::int64_t numerator = 0;
  std::int64_t denominator = 1;

  static constexpr Fraction of(Amount part, Amount whole) { return {part.thousandths(), whole.thousandths()}; }

  constexpr Amount rounded_down(Amount whole) const { return scale(whole, 0); }
  constexpr Amount rounded_up(Amount whole) const { return scale(whole, denominator - 1); }
  constexpr double approximate() const { return static_cast<double>(numerator) / static_cast<double>(denominator); }

  friend constexpr std::strong_ordering operator<=>(Fraction a, Fraction b) {
    return Int128{a.numerator} * b.denominator <=> Int128{b.numerator} * a.denominator;
  }
  friend constexpr bool operator==(Fraction a, Fraction b) { return std::is_eq(a <=> b); }

 private:
  constexpr Amount scale(Amount whole, std::int64_t rounding) const {
    const Int128 scaled = (Int128{whole.thousandths()} * numerator + rounding) / denominator;
    return Amount::thousandths(static_cast<std::int64_t>(std::min<Int128>(scaled, Amount::max().thousandths())));
  }
};

}  // namespace fairledger
