#pragma once

#include <algorithm>
#include <condition_variable>
#include <stop_token>

#include "allocator/error.h"
#include "allocator/time.h"

namespace fairledger::follow {

// A failure that trying again will not mend. It ends the daemon.
struct Fatal : Error {
  explicit Fatal(const std::string& message) : Error(Kind::bad_input, message) {}
};

// Returns early when asked to stop.
inline void pause_for(Duration length, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });
}

// Pauses between tries, each twice as long as the last.
class Backoff {
 public:
  explicit Backoff(Duration longest) : longest_(longest) {}

  Duration next() const { return next_; }
  void pause(const std::stop_token& stop) {
    pause_for(next_, stop);
    next_ = std::min(2 * next_, longest_);
  }
  void reset() { next_ = first; }

 private:
  static constexpr Duration first = std::chrono::milliseconds(250);
  Duration longest_;
  Duration next_ = first;
};

}  // namespace fairledger::follow
