#include "ledger/text/time_text.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <array>

#include "allocator/decimal.h"
#include "allocator/error.h"
#include "allocator/text.h"

namespace fairledger {

struct Zone::Rules {
  absl::TimeZone zone = absl::UTCTimeZone();
};

namespace {

using namespace std::chrono_literals;

absl::Time to_absl(Instant time) { return absl::FromUnixMicros(time.time_since_epoch().count()); }
Instant from_absl(absl::Time time) { return Instant(Duration(absl::ToUnixMicros(time))); }

// Takes a date and a time of day apart. Every method that returns nothing has found something else.
class DateTimeParser {
 public:
  explicit DateTimeParser(std::string_view text) : whole_(text), rest_(text) {}

  struct Parsed {
    absl::CivilSecond civil;
    Duration fraction{};
    std::optional<std::chrono::minutes> offset;
  };

  std::optional<Parsed> parse() {
    const std::optional<Date> date = take_date();
    std::array<int, 3> clock{};
    Parsed parsed;
    skip("Tt_, ");
    if (!date || (!rest_.empty() && !(take_clock(clock, parsed.fraction) && take_offset(parsed.offset)))) {
      return std::nullopt;
    }
    parsed.civil = absl::CivilSecond(date->year, date->month, date->day, clock[0], clock[1], clock[2]);
    const bool real =
        parsed.civil.month() == date->month && parsed.civil.day() == date->day && clock[1] < 60 && clock[2] < 60;
    return real && rest_.empty() ? std::optional(parsed) : std::nullopt;
  }

 private:
  struct Date {
    int year;
    int month;
    int day;
  };
  struct Part {
    int value = 0;
    std::size_t digits = 0;  // none for a month's name
  };

  void skip(std::string_view characters) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(characters), rest_.size()));
  }
  bool take(char c) {
    const bool found = rest_.starts_with(c);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::optional<Part> take_number(std::size_t most_digits) {
    Part part;
    while (part.digits < std::min(most_digits, rest_.size()) &&
           absl::ascii_isdigit(static_cast<unsigned char>(rest_[part.digits]))) {
      part.value = part.value * 10 + (rest_[part.digits++] - '0');
    }
    rest_.remove_prefix(part.digits);
    return part.digits == 0 ? std::nullopt : std::optional(part);
  }

  std::string take_word() {
    std::size_t size = 0;
    while (size < rest_.size() && absl::ascii_isalpha(static_cast<unsigned char>(rest_[size]))) {
      ++size;
    }
    std::string word = lowercase(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return word;
  }

  std::optional<Part> take_date_part() {
    if (const std::optional<Part> number = take_number(4)) {
      return number;
    }
    constexpr std::array<std::string_view, 12> months{"january",   "february", "march",    "april",
                                                      "may",       "june",     "july",     "august",
                                                      "september", "october",  "november", "december"};
    const std::string word = take_word();
    const auto* const month =
        std::ranges::find_if(months, [&](std::string_view name) { return name.starts_with(word); });
    return word.size() < 3 || month == months.end() ? std::nullopt
                                                    : std::optional(Part{static_cast<int>(month - months.begin()) + 1});
  }

  std::optional<Date> take_date() {
    std::array<Part, 3> parts;
    bool dotted = false;
    for (Part& part : parts) {
      dotted |= rest_.starts_with('.');
      skip(&part == parts.data() ? "" : "-/., ");
      const std::optional<Part> taken = take_date_part();
      if (!taken) {
        return std::nullopt;
      }
      part = *taken;
    }
    const auto [first, second, third] = parts;
    if (first.digits == 4 && third.digits != 0) {
      return Date{first.value, second.value, third.value};
    }
    if (third.digits != 4 || first.digits + second.digits == 0) {
      return std::nullopt;
    }
    if (first.digits == 0 || (second.digits != 0 && second.value > 12 && !dotted)) {
      return Date{third.value, first.value, second.value};
    }
    if (second.digits != 0 && !dotted && first.value <= 12 && first.value != second.value) {
      refuse("{} is ambiguous: the day or the month could come first; write the year first, as in 2026-03-01",
             quote(whole_));
    }
    return Date{third.value, second.value, first.value};
  }

  bool take_clock(std::array<int, 3>& clock, Duration& fraction) {
    for (std::size_t i = 0; i < clock.size() && (i == 0 || take(':')); ++i) {
      const std::optional<Part> part = take_number(2);
      if (!part || (i == 0 && !rest_.starts_with(':'))) {
        return false;
      }
      clock[i] = part->value;
    }
    if (take('.') || take(',')) {
      const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      fraction = parse_seconds("0." + std::string(digits));
      rest_.remove_prefix(digits.size());
    }
    skip(" ");
    if (rest_.size() >= 2 && (rest_[1] == 'M' || rest_[1] == 'm') &&
        std::string_view("AaPp").find(rest_[0]) != std::string_view::npos) {
      const bool valid = clock[0] >= 1 && clock[0] <= 12;
      clock[0] = clock[0] % 12 + (take_word() == "pm" ? 12 : 0);
      skip(" ");
      return valid;
    }
    return true;
  }

  bool take_offset(std::optional<std::chrono::minutes>& offset) {
    if (const std::string word = take_word(); !word.empty()) {
      offset = 0min;
      return word == "z" || word == "utc" || word == "gmt";
    }
    const bool west = take('-');
    if (west || take('+')) {
      const std::optional<Part> hours = take_number(2);
      take(':');
      const int minutes = take_number(2).value_or(Part()).value;
      offset = (west ? -1 : 1) * std::chrono::minutes(hours.value_or(Part()).value * 60 + minutes);
      return hours && hours->value < 24 && minutes < 60;
    }
    return true;
  }

  std::string_view whole_;
  std::string_view rest_;
};

Instant in_range(Int128 microseconds, std::string_view text) {
  if (microseconds < earliest_time.time_since_epoch().count() ||
      microseconds > latest_time.time_since_epoch().count()) {
    refuse("the time {} is outside the years 1900 to 9998; a number counts seconds, not milliseconds", quote(text));
  }
  return Instant(Duration(static_cast<Duration::rep>(microseconds)));
}

absl::CivilDay start_of(absl::CivilDay day, CalendarUnit unit) {
  switch (unit) {
    case CalendarUnit::hour:
    case CalendarUnit::day:
      break;
    case CalendarUnit::week:
      return absl::PrevWeekday(day + 1, absl::Weekday::monday);
    case CalendarUnit::month:
      return absl::CivilMonth(day);
    case CalendarUnit::quarter:
      return absl::CivilMonth(day) - (day.month() - 1) % 3;
  }
  return day;
}

}  // namespace

Zone::Zone() : rules_(std::make_shared<Rules>()) {}

Zone::Zone(const std::string& name) {
  Rules rules;
  // Abseil also takes a file's path, and "localtime", which would give another report on another machine.
  const bool is_a_name =
      !name.empty() && name.find_first_of(".:") == std::string::npos && !name.starts_with('/') && name != "localtime";
  if (!is_a_name || !absl::LoadTimeZone(lowercase(name) == "utc" ? "UTC" : name, &rules.zone)) {
    refuse("unknown time zone {}; use a name such as UTC or America/New_York", quote(name));
  }
  rules_ = std::make_shared<Rules>(rules);
}

std::string Zone::name() const { return rules_->zone.name(); }

std::string Zone::rfc3339(Instant time) const {
  const bool utc = rules_->zone == absl::UTCTimeZone();
  return absl::FormatTime(utc ? "%E4Y-%m-%dT%H:%M:%E*SZ" : absl::RFC3339_full, to_absl(time), rules_->zone);
}

std::string Zone::local(Instant time) const {
  return absl::FormatTime("%E4Y-%m-%d %H:%M:%S", to_absl(time), rules_->zone);
}

Instant Zone::months_after(Instant time, int months) const {
  const absl::CivilSecond start = absl::ToCivilSecond(to_absl(time), rules_->zone);
  const absl::CivilMonth month = absl::CivilMonth(start) + months;
  const absl::CivilDay day = std::min(absl::CivilDay(month) + (start.day() - 1), absl::CivilDay(month + 1) - 1);
  return from_absl(
      absl::FromCivil(absl::CivilSecond(day) + (start - absl::CivilSecond(absl::CivilDay(start))), rules_->zone));
}

std::string_view to_text(CalendarUnit unit) {
  constexpr std::array names{"day", "week", "month", "quarter", "hour"};
  return names.at(static_cast<std::size_t>(unit));
}

std::vector<Instant> Zone::boundaries(const Period& period, CalendarUnit unit, std::size_t limit) const {
  constexpr std::array longest_in_days{1, 7, 31, 92};
  const absl::CivilSecond first = absl::ToCivilSecond(to_absl(period.from), rules_->zone);
  Instant hour = std::chrono::floor<std::chrono::seconds>(period.from) - first.minute() * 1min - first.second() * 1s;
  absl::CivilDay day(first);
  std::vector<Instant> starts;
  while (starts.size() < 2 || starts.back() < period.to) {
    if (starts.size() > limit) {
      refuse("that is more than {} periods; choose longer ones, or give --from and --to", limit);
    }
    if (unit == CalendarUnit::hour) {
      starts.push_back(std::exchange(hour, hour + 1h));
    } else {
      day = start_of(day, unit);
      starts.push_back(from_absl(absl::FromCivil(day, rules_->zone)));
      day += longest_in_days.at(static_cast<std::size_t>(unit));
    }
  }
  return starts;
}

Instant TimeParser::parse(std::string_view text) {
  text = trim(text);
  if (const std::optional<Int128> microseconds = parse_decimal(text, time_decimals)) {
    const Instant time = in_range(*microseconds, text);
    if (time < Instant(std::chrono::years(1))) {
      small_numbers_.extend_to(time);
    }
    return time;
  }
  const std::optional<DateTimeParser::Parsed> parsed = DateTimeParser(text).parse();
  if (!parsed) {
    refuse("{} is not a time; write 2026-03-01 14:00, RFC 3339 or Unix seconds", quote(text));
  }
  used_zone_ |= !parsed->offset;
  const absl::TimeZone::TimeInfo found = (parsed->offset ? absl::UTCTimeZone() : zone_.rules_->zone).At(parsed->civil);
  const bool is_midnight = parsed->civil == absl::CivilSecond(absl::CivilDay(parsed->civil));
  const bool is_a_date = is_midnight && text.find(':') == std::string_view::npos;
  if (found.kind == absl::TimeZone::TimeInfo::REPEATED && !is_a_date) {
    refuse("{} is ambiguous: it occurs twice in {}, when the clocks go back; {}", quote(text), zone_.name(), advice_);
  }
  if (found.kind == absl::TimeZone::TimeInfo::SKIPPED && !is_a_date) {
    refuse("{} does not occur in {}, where the clocks skip it; is that the right zone?", quote(text), zone_.name());
  }
  const Instant time = from_absl(found.kind == absl::TimeZone::TimeInfo::SKIPPED ? found.trans : found.pre);
  return in_range((time + parsed->fraction - parsed->offset.value_or(0min)).time_since_epoch().count(), text);
}

bool TimeParser::saw_only_day_numbers() const {
  constexpr Period years_2000_to_2050{Instant(36526s), Instant(54789s)};
  return years_2000_to_2050.contains(small_numbers_.from) && years_2000_to_2050.contains(small_numbers_.to);
}

std::string format_duration(Duration duration) {
  if (duration < Duration::zero()) {
    return "-" + format_duration(-duration);
  }
  if (duration < 10s) {
    const Duration step = duration < 100ms ? 1ms : 100ms;
    return format_seconds((duration + step / 2) / step * step) + "s";
  }
  struct Units {
    std::chrono::seconds small;
    long in_large;
    long below;  // in small units
    std::string_view letters;
  };
  constexpr std::array<Units, 3> all{{{1s, 60, 3600, "ms"}, {1min, 60, 1440, "hm"}, {1h, 24, LONG_MAX, "dh"}}};
  const auto count_in = [&](const Units& units) { return (duration + Duration(units.small) / 2) / units.small; };
  const Units& units = *std::ranges::find_if(all, [&](const Units& each) { return count_in(each) < each.below; });
  const long large = count_in(units) / units.in_large;
  const long small = count_in(units) % units.in_large;
  if (large == 0 || small == 0) {
    return fmt::format("{}{}", large + small, units.letters[large == 0 ? 1 : 0]);
  }
  return fmt::format("{}{} {}{}", large, units.letters[0], small, units.letters[1]);
}

Duration parse_duration(std::string_view text) {
  constexpr std::string_view letters = "smhdw";
  constexpr std::array<long, 5> seconds_in{1, 60, 3600, 86400, 604800};
  const std::string lower = lowercase(trim(text));
  Int128 total = 0;
  std::string_view rest = lower;
  do {
    const std::size_t end = std::min(rest.find_first_of(letters), rest.size());
    const std::optional<Int128> count = parse_decimal(trim(rest.substr(0, end)), time_decimals);
    const bool is_bare_tail = end == rest.size() && rest.size() != lower.size();
    total += count.value_or(0) * (end == rest.size() ? 1 : seconds_in.at(letters.find(rest[end])));
    if (!count || *count < 0 || is_bare_tail || total > longest_duration.count()) {
      refuse("{} is not a length of time such as 90s, 10m or 1h30m", quote(text));
    }
    rest.remove_prefix(std::min(end + 1, rest.size()));
  } while (!rest.empty());
  return Duration(static_cast<Duration::rep>(total));
}

}  // namespace fairledger
