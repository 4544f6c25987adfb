#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <deque>

#include "ledger/record.h"

namespace fairledger {

// Which row counts for each job, by the rules of format 1. It keeps digests instead of jobs, about 50 bytes for each.
//
// Ended beats running, which beats waiting. Between two rows that have not ended, the later import wins.
class JobIndex {
 public:
  enum class Verdict : std::uint8_t {
    fresh,     // the job is new
    repeat,    // `other` goes on counting
    update,    // this row counts instead of `other`
    conflict,  // both have ended, and they differ; this row counts instead of `other`
  };
  struct Outcome {
    Verdict verdict;
    RowNumber other;
  };

  // Rows come in journal order.
  Outcome add(const ObservedJob& job, RowNumber row);

 private:
  using Key = std::array<std::uint32_t, 3>;
  struct Best {
    std::uint64_t facts = 0;
    std::uint32_t row = 0;
    std::uint32_t rank = 0;  // 0: none yet
  };

  Best& best_of(const ObservedJob& job);
  static Best summary(const ObservedJob& job, RowNumber row);

  // Many small tables grow one at a time, where one large one would need its size twice over.
  std::array<absl::flat_hash_map<Key, std::uint32_t>, 64> slots_;
  std::deque<Best> best_;
};

}  // namespace fairledger
