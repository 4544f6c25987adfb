#include "ledger/text/month.h"

#include <fmt/format.h>

#include <optional>

#include "allocator/error.h"
#include "allocator/text.h"

namespace fairledger {
namespace {

bool is_year(std::string_view word) {
  return word.size() == 4 && word.find_first_not_of("0123456789") == std::string_view::npos && word >= "1970" &&
         word < "9998";
}

// The year, and the other word.
std::optional<std::pair<std::string_view, std::string_view>> year_and_part(std::string_view text) {
  const std::vector<std::string_view> words = split(text, "-/. ");
  if (words.size() != 2 || is_year(words[0]) == is_year(words[1])) {
    return std::nullopt;
  }
  return is_year(words[0]) ? std::pair(words[0], words[1]) : std::pair(words[1], words[0]);
}

}  // namespace

Month Month::of(Instant time, const Zone& zone) {
  const std::string date = zone.local(time);
  return {12 * std::stoi(date.substr(0, 4)) + std::stoi(date.substr(5, 2)) - 1};
}

// From its middle, since in some zones a month's first midnight is skipped or repeated.
Period Month::period_in(const Zone& zone) const {
  const Instant middle = TimeParser().parse(to_text(*this) + "-15");
  const std::vector<Instant> edges = zone.boundaries({middle, middle + Duration(1)}, CalendarUnit::month, 2);
  return {edges.front(), edges.back()};
}

std::string to_text(Month month) {
  return fmt::format("{:04}-{:02}", month.since_year_0 / 12, month.since_year_0 % 12 + 1);
}

std::string to_text(Months months) {
  const std::string year = std::to_string(months.first.since_year_0 / 12);
  if (months.count == 3) {
    return fmt::format("{}-Q{}", year, months.first.since_year_0 % 12 / 3 + 1);
  }
  return months.count == 12 ? year : to_text(months.first);
}

Month parse_month(std::string_view text) {
  if (const auto parts = year_and_part(text)) {
    try {
      return Month::of(TimeParser().parse(fmt::format("{}-{}-15", parts->first, parts->second)), {});
    } catch (const Error&) {
      refuse("{} is not a month of the year", quote(parts->second));
    }
  }
  refuse("expected a month such as 2026-10, not {}", quote(text));
}

Months parse_quarter(std::string_view text) {
  std::string spaced = uppercase(text);
  spaced.insert(std::min(spaced.find('Q'), spaced.size()), " ");
  const auto parts = year_and_part(spaced);
  if (!parts || parts->second.size() != 2 || parts->second < "Q1" || parts->second > "Q4") {
    refuse("expected a quarter such as 2026-Q4, not {}", quote(text));
  }
  return {parse_year(parts->first).first + 3 * (parts->second[1] - '1'), 3};
}

Months parse_year(std::string_view text) {
  if (!is_year(trim(text))) {
    refuse("expected a year such as 2026, not {}", quote(text));
  }
  return {{12 * std::stoi(std::string(text))}, 12};
}

}  // namespace fairledger
