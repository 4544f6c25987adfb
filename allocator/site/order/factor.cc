#include "allocator/site/order/factor.h"

#include <array>
#include <bit>
#include <utility>

namespace fairledger::site {
namespace {

// 2^-x for x below 1, by Taylor's series.
template <std::uint64_t terms>
constexpr Factor power_of_half(Factor x) {
  constexpr Factor log_of_two{0x2C5C85FDF473DE6B};
  const Factor exponent = x * log_of_two;
  Factor sum = Factor::one();
  // Written out, so that each division is by a constant.
  [&]<std::uint64_t... done>(std::integer_sequence<std::uint64_t, done...>) {
    ((sum = (exponent * sum / (terms - done)).complement()), ...);
  }
  (std::make_integer_sequence<std::uint64_t, terms>());
  return sum;
}

// With the first places from a table, the series needs few terms.
constexpr unsigned tabled_places = 8;
constexpr unsigned other_places = Factor::places - tabled_places;
constexpr auto tabled_powers = [] {
  std::array<Factor, std::size_t{1} << tabled_places> powers;
  for (std::uint64_t index = 0; index < powers.size(); ++index) {
    powers.at(index) = power_of_half<20>({index << other_places});
  }
  return powers;
}();

}  // namespace

Factor Factor::ratio(Int128 part, Int128 whole) {
  if (whole <= 0 || part >= whole) {
    return whole <= 0 ? Factor() : one();
  }
  const auto excess = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(whole >> 64U)));
  return {static_cast<std::uint64_t>(static_cast<__uint128_t>((part >> excess) << places) /
                                     static_cast<__uint128_t>(whole >> excess))};
}

Factor Factor::half_to_the(Int128 numerator, Int128 denominator) {
  const Int128 halvings = numerator < denominator ? 0 : numerator / denominator;
  if (halvings >= places) {
    return {};
  }
  const std::uint64_t rest = std::min(ratio(numerator - halvings * denominator, denominator).bits, one().bits - 1);
  const Factor power =
      tabled_powers.at(rest >> other_places) * power_of_half<5>({rest & ((std::uint64_t{1} << other_places) - 1)});
  return {power.bits >> static_cast<unsigned>(halvings)};
}

}  // namespace fairledger::site
