#include <algorithm>
#include <numeric>

#include "replay/waits.h"

namespace fairledger {

std::string_view to_text(WaitReason reason) {
  constexpr std::array names{"not_eligible", "limit",           "outage",          "resources",     "priority",
                             "unexplained",  "quota",           "borrowing_limit", "lending_limit", "borrowed",
                             "strict_fifo",  "admission_check", "no_node"};
  return names.at(static_cast<std::size_t>(reason));
}

WaitByReason& WaitByReason::operator+=(const WaitByReason& other) {
  std::ranges::transform(lengths, other.lengths, lengths.begin(), std::plus());
  return *this;
}

Duration WaitByReason::total() const { return std::accumulate(lengths.begin(), lengths.end(), Duration()); }

std::vector<std::pair<WaitReason, Duration>> WaitByReason::ranked() const {
  std::vector<std::pair<WaitReason, Duration>> all;
  for (std::size_t reason = 0; reason < wait_reason_count; ++reason) {
    if (lengths.at(reason) > Duration::zero()) {
      all.emplace_back(static_cast<WaitReason>(reason), lengths.at(reason));
    }
  }
  std::ranges::stable_sort(all, std::greater(), [](const auto& entry) { return entry.second; });
  return all;
}

}  // namespace fairledger
