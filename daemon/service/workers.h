#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <stop_token>
#include <thread>

namespace fairledger::service {

// Runs a few long jobs at once, at a priority that yields to the cycles, and still gets its turn on a busy host. One
// thread calls it. When it goes, the jobs are asked to stop, and waited for.
class Workers {
 public:
  // It must not throw.
  using Job = std::function<void(const std::stop_token&)>;

  explicit Workers(std::size_t most) : most_(most) {}

  // False if all are busy. `finish` is called after the job, when its place is free again.
  bool try_start(Job job, std::function<void()> finish);
  std::size_t most() const { return most_; }
  void stop() { running_.clear(); }

 private:
  struct Worker {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  std::size_t most_;
  std::list<Worker> running_;
};

}  // namespace fairledger::service
