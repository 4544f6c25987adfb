#include "allocator/time.h"

#include "allocator/decimal.h"
#include "allocator/error.h"

namespace fairledger {

Duration parse_seconds(std::string_view text) {
  const std::optional<Int128> count = parse_decimal(text, time_decimals);
  if (!count) {
    refuse("{} is not a number of seconds", quote(text));
  }
  if (*count > longest_duration.count() || *count < -longest_duration.count()) {
    refuse("{} seconds is more than 1000 years", quote(text));
  }
  return Duration(static_cast<Duration::rep>(*count));
}

std::string format_seconds(Duration duration) { return format_decimal(duration.count(), time_decimals); }

}  // namespace fairledger
