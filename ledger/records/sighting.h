#pragma once

#include <cstdint>

#include "allocator/time.h"

namespace fairledger {

// Whether a row's start or end may be where `sacct -T` cut the run, and not the run's own.
enum class Cut : std::uint8_t { no, possibly, surely };

// How a row came into the ledger. Between rows of one job, this decides which count.
struct Sighting {
  Instant seen;  // the latest time in its file
  Cut start = Cut::no;
  Cut end = Cut::no;
  bool amends = false;
  bool is_joined = false;    // from pieces
  bool is_format_1 = false;  // so it has no details, and may have been misread
  bool is_collected = false;

  friend bool operator==(const Sighting&, const Sighting&) = default;
};

}  // namespace fairledger
