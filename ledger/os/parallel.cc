#include "ledger/os/parallel.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace fairledger {

void in_parallel(std::size_t count, unsigned threads, const Progress& progress,
                 const std::function<void(std::size_t, const Progress&)>& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  std::mutex reporting;
  double done = 0;
  const auto take_turns = [&] {
    for (std::size_t index = 0; (index = next++) < count;) {
      double reported = 0;
      const Progress report = [&](double part) {
        const std::scoped_lock lock(reporting);
        done += part - std::exchange(reported, part);
        if (progress) {
          progress(done / static_cast<double>(count));
        }
      };
      try {
        work(index, report);
        report(1);
      } catch (...) {
        errors[index] = std::current_exception();
        next = count;
      }
    }
  };
  {
    const std::size_t wanted =
        std::min<std::size_t>(count, threads == 0 ? std::thread::hardware_concurrency() : threads);
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < wanted) {
      helpers.emplace_back(take_turns);
    }
    take_turns();
  }
  if (const auto failed =
          std::ranges::find_if(errors, [](const std::exception_ptr& error) { return error != nullptr; });
      failed != errors.end()) {
    std::rethrow_exception(*failed);
  }
}

}  // namespace fairledger
