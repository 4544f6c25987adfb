#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/period.h"

// Times as people write and read them.
namespace fairledger {

enum class CalendarUnit : std::uint8_t { day, week, month, quarter, hour };

std::string_view to_text(CalendarUnit unit);

// A named time zone, UTC by default.
class Zone {
 public:
  Zone();
  // Refuses a name that is not in the tz database.
  explicit Zone(const std::string& name);

  std::string name() const;

  // RFC 3339 with this zone's offset, and "2026-03-01 14:00:00".
  std::string rfc3339(Instant time) const;
  std::string local(Instant time) const;

  // The same day and time of day in a later month, or that month's last day if it has no such day.
  Instant months_after(Instant time, int months) const;

  // The starts of the hours, days, weeks (from Monday), months or quarters, from the one that `period` begins in up to
  // the first that is not before its end. Refuses more than `limit` of them.
  std::vector<Instant> boundaries(const Period& period, CalendarUnit unit, std::size_t limit) const;

 private:
  friend class TimeParser;
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

inline std::string to_rfc3339(Instant time) { return Zone().rfc3339(time); }

// Reads Unix seconds, RFC 3339, and dates with or without a time of day in their usual spellings: 2026-03-01 14:00,
// 2026/3/1, 1.3.2026, 1 Mar 2026 2:00 PM, March 1, 2026. Refuses what could mean two times: 03/04/2026, or a local
// time in the hour that repeats when clocks go back.
class TimeParser {
 public:
  explicit TimeParser(Zone zone = {}, std::string advice = "add its offset, as in 2026-11-01T01:30:00-04:00")
      : zone_(std::move(zone)), advice_(std::move(advice)) {}

  Instant parse(std::string_view text);
  // Whether some time so far had no offset, so that the zone mattered.
  bool used_zone() const { return used_zone_; }
  // Whether its plain numbers so far could all be a spreadsheet's numbers of days, which read as 1 January 1970.
  bool saw_only_day_numbers() const;

 private:
  Zone zone_;
  std::string advice_;  // for a time that repeats
  bool used_zone_ = false;
  Period small_numbers_ = Period::nothing();
};

// "2h 10m": the two largest units.
std::string format_duration(Duration duration);

// "90s", "10m", "1h30m", "2d", or a number of seconds.
Duration parse_duration(std::string_view text);

}  // namespace fairledger
