#pragma once

#include <cstddef>
#include <functional>

#include "ledger/journal.h"

namespace fairledger {

// For a stage that takes the whole from one part to another. `whole` must outlive it.
inline Progress part_of(const Progress& whole, double from, double to) {
  return whole ? Progress([&whole, from, to](double part) { whole(from + (to - from) * part); }) : Progress();
}

// Calls `work` for each index below `count`, on up to `threads` threads, or on one for each core if that is 0.
// Each call may report its own progress. The error of the lowest index is thrown, once all threads have stopped.
void in_parallel(std::size_t count, unsigned threads, const Progress& progress,
                 const std::function<void(std::size_t index, const Progress&)>& work);

}  // namespace fairledger
