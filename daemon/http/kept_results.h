#pragma once

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>
#include "daemon/http/message.h"

namespace fairledger::http {

// The responses to the last few commands whose result cannot change. Any thread may call it.
class KeptResults {
 public:
  using Command = std::vector<std::string>;

  std::optional<Response> find(const Command& command) const {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(results_, command, &std::pair<Command, Response>::first);
    return found == results_.end() ? std::nullopt : std::optional(found->second);
  }

  void keep(Command command, Response response) {
    constexpr std::size_t most_kept = 8;
    const std::scoped_lock lock(mutex_);
    results_.emplace_front(std::move(command), std::move(response));
    results_.resize(std::min(results_.size(), most_kept));
  }

 private:
  mutable std::mutex mutex_;
  std::deque<std::pair<Command, Response>> results_;
};

}  // namespace fairledger::http
