#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace fairledger {

using Duration = std::chrono::microseconds;
using Instant = std::chrono::sys_time<Duration>;

constexpr int time_decimals = 6;

// Every time that is taken in lies between these, so that a time plus a duration cannot overflow.
constexpr Instant earliest_time = std::chrono::sys_days(std::chrono::year(1900) / 1 / 1);
constexpr Instant latest_time = std::chrono::sys_days(std::chrono::year(9999) / 1 / 1);
constexpr Duration longest_duration = std::chrono::years(1000);

// Later than any time.
constexpr Instant never = Instant::max();

// A number of seconds, such as "2.5". It may be negative. Refuses what is no number or is past `longest_duration`.
Duration parse_seconds(std::string_view text);

std::string format_seconds(Duration duration);

}  // namespace fairledger
