#include "ledger/import/kubernetes/objects/field.h"

#include <absl/time/time.h>

#include "allocator/decimal.h"
#include "allocator/error.h"

namespace fairledger::kubernetes {

void Field::refuse_as_no(std::string_view type) const { refuse("{} is not {}", quote(key_), type); }

simdjson::dom::array Field::items() const {
  if (!value_.is_array()) {
    refuse_as_no("a list");
  }
  return value_.get_array().value_unsafe();
}

simdjson::dom::object Field::members() const {
  if (!value_.is_object()) {
    refuse_as_no("an object");
  }
  return value_.get_object().value_unsafe();
}

Field Field::operator[](std::string_view key) const {
  simdjson::dom::element member;
  return exists_ && members()[key].get(member) == simdjson::SUCCESS ? Field(member, key) : Field();
}

std::string_view Field::text() const {
  std::string_view text;
  if (exists_ && value_.get(text) != simdjson::SUCCESS) {
    refuse_as_no("text");
  }
  return text;
}

std::string Field::number_text() const {
  return exists_ && value_.is_number() ? simdjson::minify(value_) : std::string(text());
}

std::optional<std::int64_t> Field::integer() const {
  if (!exists_) {
    return std::nullopt;
  }
  const std::optional<Int128> number = parse_decimal(number_text(), 0);
  if (!number || *number < INT64_MIN || *number > INT64_MAX) {
    refuse_as_no("a whole number");
  }
  return static_cast<std::int64_t>(*number);
}

bool Field::flag() const { return exists_ && (value_.is_bool() ? value_.get_bool().value_unsafe() : text() == "true"); }

std::optional<Instant> Field::time() const {
  if (!exists_) {
    return std::nullopt;
  }
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, {text().data(), text().size()}, &time, nullptr)) {
    refuse_as_no("a time such as 2026-03-01T14:00:00Z");
  }
  // A container that never ran has the time 0.
  const Instant instant{Duration(absl::ToUnixMicros(time))};
  return instant > Instant() && instant <= latest_time ? std::optional(instant) : std::nullopt;
}

Field Field::item_with(std::string_view key, std::string_view wanted) const {
  Field found;
  for_each_item([&](const Field& item) { found = item[key].text() == wanted ? item : found; });
  return found;
}

Instant last_write_in(const Field& metadata) {
  Instant latest = metadata["creationTimestamp"].time().value_or(Instant());
  // A tenant can write any time here, and one in the future would lengthen everybody's record.
  const auto tomorrow = std::chrono::system_clock::now() + std::chrono::days(1);
  metadata["managedFields"].for_each_item([&](const Field& entry) {
    const Instant time = entry["time"].time().value_or(latest);
    latest = time < std::chrono::floor<Duration>(tomorrow) ? std::max(latest, time) : latest;
  });
  // This is a deadline, a grace period after the deletion was asked for.
  if (const std::optional<Instant> deadline = metadata["deletionTimestamp"].time()) {
    const std::int64_t grace = metadata["deletionGracePeriodSeconds"].integer().value_or(0);
    const std::int64_t longest = std::chrono::floor<std::chrono::seconds>(longest_duration).count();
    latest = std::max(latest, *deadline - std::chrono::seconds(std::clamp<std::int64_t>(grace, 0, longest)));
  }
  return latest;
}

}  // namespace fairledger::kubernetes
