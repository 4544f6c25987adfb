#include "ledger/import/input/sacct_values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include "allocator/error.h"
#include "allocator/text.h"

namespace fairledger::sacct {

bool is_blank(std::string_view cell) {
  constexpr std::array<std::string_view, 7> words{"unknown",         "none", "unlimited", "infinite", "invalid",
                                                  "partition_limit", "n/a"};
  return cell.empty() || (cell.front() > '9' && std::ranges::count(words, lowercase(cell)) != 0);
}

Duration parse_elapsed(std::string_view cell) {
  const char* next = cell.data();
  const char* const end = cell.data() + cell.size();
  std::int64_t days = 0;
  std::int64_t seconds = 0;
  int parts = 0;
  for (std::uint32_t part = 0;; ++next) {
    const auto [after, error] = std::from_chars(next, end, part);
    next = after;
    const bool is_days = next != end && *next == '-' && parts == 0 && days == 0;
    if (is_days) {
      days = part;
    } else {
      seconds = seconds * 60 + part;
      ++parts;
    }
    if (error != std::errc() || parts > 3 || (next != end && *next != ':' && !is_days) || (next == end && parts < 2) ||
        days > 365'000 || seconds > 1'000'000'000) {
      refuse("{} is not a length of time such as 1-12:00:00", quote(cell));
    }
    if (next == end) {
      return std::chrono::days(days) + std::chrono::seconds(seconds);
    }
  }
}

Duration parse_cpu_time(std::string_view cell) {
  if (is_blank(cell)) {
    return {};
  }
  const std::size_t dot = std::min(cell.find('.'), cell.size());
  const std::string_view digits = cell.substr(std::min(dot + 1, cell.size()));
  if (digits.find_first_not_of("0123456789") != std::string_view::npos) {
    refuse("{} is not a length of time such as 01:20.500", quote(cell));
  }
  Duration time = parse_elapsed(cell.substr(0, dot));
  for (Duration worth = std::chrono::milliseconds(100); const char digit : digits) {
    time += worth * (digit - '0');
    worth /= 10;
  }
  return time;
}

bool is_exit_code(std::string_view cell) {
  return cell.size() <= 16 && cell.find_first_not_of("0123456789:") == std::string_view::npos &&
         std::ranges::count(cell, ':') == 1 && !cell.starts_with(':') && !cell.ends_with(':');
}

}  // namespace fairledger::sacct
