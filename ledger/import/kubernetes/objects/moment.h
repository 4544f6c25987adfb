#pragma once

#include <algorithm>
#include <optional>

#include "allocator/time.h"

namespace fairledger::kubernetes {

// What is known of the time at which an object was seen.
struct Moment {
  // Kubernetes cuts its times down to whole seconds. An event that arrives later than this after them was held up.
  static constexpr Duration usual_delay = std::chrono::seconds(2);

  bool is_prompt(Instant own) const { return arrival && !is_listed && *arrival - own <= usual_delay; }
  // The time of a change that the object itself dates `own`.
  Instant date(Instant own) const {
    return is_prompt(own) ? arrival.value_or(own) : std::min(std::max(own, not_before), arrival.value_or(never));
  }

  std::optional<Instant> arrival;
  Instant not_before;  // all that had happened until then was seen before
  bool is_listed = false;
  bool is_deleted = false;
};

}  // namespace fairledger::kubernetes
