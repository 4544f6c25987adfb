#pragma once

#include <cstdint>

namespace fairledger {

// Each event can move every tenant's entitlement, so exact shares cost the events times the kinds of work that are
// active. Once that product has reached this bound, shares are worked out in steps. See docs/audit.md.
enum class ExactWork : std::uint64_t { none = 0, usual = 1'000'000, all = UINT64_MAX };

// A history of so many jobs would reach the bound anyway.
inline ExactWork for_jobs(ExactWork work, std::size_t jobs) {
  return work == ExactWork::usual && jobs >= 32'000 ? ExactWork::none : work;
}

// Which figures those steps must keep within 1%. Finer ones take more steps.
enum class Figures : std::uint8_t { sum_of_shortfalls, shortfalls, all };

}  // namespace fairledger
