#pragma once

#include <optional>
#include <string>
#include <string_view>

// Decimal text to and from fixed point, with no floating point in between.
namespace fairledger {

using Int128 = __int128_t;
using Uint128 = __uint128_t;

// "1.5" or "15e-1" with 3 decimals is 1500. Further digits round half away from zero. Nothing if `text` is no number.
// A number past 10^30 units of the last decimal comes back as that bound, for the caller's range check to refuse.
std::optional<Int128> parse_decimal(std::string_view text, int decimals);

// 1500 with 3 decimals is "1.5": exact, with no exponent and no trailing zeros.
std::string format_decimal(Int128 value, int decimals);

}  // namespace fairledger
