#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "allocator/time.h"

namespace fairledger {

// A stable sort for millions of large items. Unlike the standard one, it needs no second copy of them.
template <class Items, class TimeOf>
void sort_by_time(Items& items, TimeOf time_of) {
  if (std::ranges::is_sorted(items, {}, time_of)) {
    return;
  }
  std::vector<std::pair<Instant, std::size_t>> order;
  order.reserve(items.size());
  for (const auto& item : items) {
    order.emplace_back(std::invoke(time_of, item), order.size());
  }
  std::ranges::sort(order);
  for (std::size_t first = 0; first < order.size(); ++first) {
    std::size_t place = first;
    for (; order[place].second != first; place = std::exchange(order[place].second, place)) {
      std::swap(items[place], items[order[place].second]);
    }
    order[place].second = place;
  }
}

}  // namespace fairledger
