#pragma once

#include <algorithm>
#include <chrono>

#include "allocator/time.h"

namespace fairledger::service {

// The journal's time: the wall clock, except that it never runs backwards. After the wall clock has stepped back, it
// runs 1% slow until the two meet, so that filters still end and offers still time out.
class Clock {
 public:
  using Steady = std::chrono::steady_clock::time_point;

  explicit Clock(Instant at_least, Steady steady = std::chrono::steady_clock::now())
      : anchor_(at_least), anchored_at_(steady) {}

  Instant now() {
    return at(std::chrono::floor<Duration>(std::chrono::system_clock::now()), std::chrono::steady_clock::now());
  }

  Instant at(Instant wall, Steady steady) {
    const Instant slowed = anchor_ + std::chrono::floor<Duration>(steady - anchored_at_) * 99 / 100;
    if (wall >= slowed) {
      anchor_ = wall;
      anchored_at_ = steady;
    }
    return std::max(wall, slowed);
  }

 private:
  Instant anchor_;
  Steady anchored_at_;
};

}  // namespace fairledger::service
