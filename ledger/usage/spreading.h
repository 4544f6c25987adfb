#pragma once

#include "allocator/decimal.h"
#include "ledger/period.h"

namespace fairledger {

// What falls in `part` when `whole` is spread evenly over the run. It is a difference of running totals, so that the
// parts add up exactly.
inline Int128 spread_over(const Period& run, const Period& part, Int128 whole) {
  const Int128 length = run.length().count();
  const auto until = [&](Instant time) {
    const Int128 passed = (time - run.from).count();
    return whole / length * passed + whole % length * passed / length;
  };
  return whole == 0 ? 0 : until(part.to) - until(part.from);
}

}  // namespace fairledger
