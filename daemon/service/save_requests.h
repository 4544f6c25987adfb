#pragma once

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace fairledger::service {

// Lets a report ask the recorder's thread to save first, so that it counts up to now. Any thread may call it.
class SaveRequests {
 public:
  using Done = std::function<void()>;

  // If no recorder is connected, it is done at once.
  void ask(Done done) {
    std::unique_lock lock(mutex_);
    if (is_open_) {
      waiting_.push_back(std::move(done));
      return;
    }
    lock.unlock();
    done();
  }

  // Returns those that wait.
  std::vector<Done> take(bool stays_open) {
    const std::lock_guard lock(mutex_);
    is_open_ = stays_open;
    return std::exchange(waiting_, {});
  }

 private:
  std::mutex mutex_;
  bool is_open_ = false;
  std::vector<Done> waiting_;
};

}  // namespace fairledger::service
