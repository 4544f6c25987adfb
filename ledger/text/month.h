#pragma once

#include <compare>
#include <cstdint>

#include "ledger/text/time_text.h"

namespace fairledger {

// A month of the calendar, in no zone.
struct Month {
  // The one in which that time lies.
  static Month of(Instant time, const Zone& zone);

  Period period_in(const Zone& zone) const;
  Month operator+(int months) const { return {since_year_0 + months}; }
  friend auto operator<=>(Month, Month) = default;

  std::int32_t since_year_0 = 0;
};

// One month, a quarter or a year.
struct Months {
  Period period_in(const Zone& zone) const { return {first.period_in(zone).from, last().period_in(zone).to}; }
  Month last() const { return first + (count - 1); }

  Month first;
  int count = 1;
};

// "2026-10", "2026-Q4" or "2026".
std::string to_text(Month month);
std::string to_text(Months months);

// Those, and their usual other spellings: "10/2026", "Oct 2026", "Q4 2026".
Month parse_month(std::string_view text);
Months parse_quarter(std::string_view text);
Months parse_year(std::string_view text);

}  // namespace fairledger
