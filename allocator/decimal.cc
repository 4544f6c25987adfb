#include "allocator/decimal.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace fairledger {
namespace {

constexpr Int128 bound = Int128{1'000'000'000'000'000} * 1'000'000'000'000'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view take_digits(std::string_view& text) {
  const auto count = static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool take(std::string_view& text, char c) {
  const bool found = text.starts_with(c);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

// Takes a sign, if there is one, and says whether it was a minus.
bool take_sign(std::string_view& text) { return !take(text, '+') && take(text, '-'); }

std::optional<long> take_exponent(std::string_view& text) {
  if (!take(text, 'e') && !take(text, 'E')) {
    return 0;
  }
  const bool negative = take_sign(text);
  const std::string_view digits = take_digits(text);
  short size = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), size).ec != std::errc()) {
    return std::nullopt;
  }
  return negative ? -size : size;
}

}  // namespace

std::optional<Int128> parse_decimal(std::string_view text, int decimals) {
  const bool negative = take_sign(text);
  const std::string_view whole = take_digits(text);
  const std::string_view fraction = take(text, '.') ? take_digits(text) : std::string_view();
  const std::optional<long> exponent = take_exponent(text);
  if (!exponent || !text.empty() || (whole.empty() && fraction.empty())) {
    return std::nullopt;
  }
  const auto digit = [&](long position) {
    const auto index = static_cast<std::size_t>(position);
    if (position < 0 || index >= whole.size() + fraction.size()) {
      return 0;
    }
    return (index < whole.size() ? whole[index] : fraction[index - whole.size()]) - '0';
  };
  const long kept = static_cast<long>(whole.size()) + *exponent + decimals;
  Int128 value = 0;
  for (long position = 0; position < kept && value < bound; ++position) {
    value = value * 10 + digit(position);
  }
  value = std::min(value + (digit(kept) >= 5 ? 1 : 0), bound);
  return negative ? -value : value;
}

std::string format_decimal(Int128 value, int decimals) {
  std::string text = fmt::format("{:0{}}", value < 0 ? -value : value, decimals + 1);
  text.insert(text.end() - decimals, '.');
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) {
    text.pop_back();
  }
  return value < 0 ? '-' + text : text;
}

}  // namespace fairledger
