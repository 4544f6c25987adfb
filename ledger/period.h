#pragma once

#include <algorithm>
#include <vector>

#include "allocator/time.h"

namespace fairledger {

// From `from` up to, and without, `to`. By default it is all of time.
struct Period {
  Instant from = Instant::min();
  Instant to = never;

  // A period to be extended.
  static constexpr Period nothing() { return {never, Instant::min()}; }
  bool is_nothing() const { return to < from; }
  void extend_to(Instant time) { *this = {std::min(from, time), std::max(to, time)}; }
  void extend_to(const Period& other) { *this = {std::min(from, other.from), std::max(to, other.to)}; }

  bool empty() const { return to <= from; }
  Duration length() const { return empty() ? Duration::zero() : to - from; }
  bool contains(Instant time) const { return from <= time && time < to; }
  Period clipped_to(const Period& other) const { return {std::max(from, other.from), std::min(to, other.to)}; }

  friend bool operator==(const Period&, const Period&) = default;
};

// What is left of the periods outside `cut`.
inline std::vector<Period> without(const std::vector<Period>& periods, const Period& cut) {
  std::vector<Period> left;
  for (const Period& period : periods) {
    for (const Period& part : {period.clipped_to({.to = cut.from}), period.clipped_to({.from = cut.to})}) {
      if (!part.empty()) {
        left.push_back(part);
      }
    }
  }
  return left;
}

}  // namespace fairledger
