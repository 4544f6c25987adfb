#pragma once

#include <algorithm>
#include "allocator/decimal.h"
#include "allocator/resource_names.h"
#include "ledger/period.h"
#include "ledger/resource_time.h"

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

// What a run that holds this amount uses in a part of it.
inline AmountTime used_in(const Period& part, const Period& run, Duration suspended, const Kind& kind, Amount amount) {
  static const Kind energy("energy");
  if (kind == energy) {  // in joules for the whole run, which are watt-seconds already
    return {spread_over(run, part, AmountTime::of(amount, std::chrono::seconds(1)).count)};
  }
  Duration length = part.length();
  // Slurm lends out the cpus of a suspended job, and does not bill for that time.
  if (suspended != Duration::zero() && (kind == Kind::cpus() || kind == billing_kind())) {
    length -= Duration(static_cast<Duration::rep>(spread_over(run, part, std::min(suspended, run.length()).count())));
  }
  return AmountTime::of(amount, length);
}

}  // namespace fairledger
