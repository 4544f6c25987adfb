#include "ledger/usage/rates.h"

namespace fairledger {

Money Rates::cost_of(const ResourceTime& used) const {
  Money cost;
  for (const auto& [name, price] : prices) {
    const AmountTime one_hour = AmountTime::of(Amount::units(name.is_in_bytes() ? 1024 : 1), std::chrono::hours(1));
    // Whole hours and the rest apart, so that the products stay within 128 bits.
    const Int128 hours = used[name].count / one_hour.count;
    const Int128 rest = used[name].count % one_hour.count;
    Int128 part = 0;
    if (__builtin_mul_overflow(hours, price.billionths, &part) ||
        __builtin_add_overflow(part, cost.billionths + (rest * price.billionths + one_hour.count / 2) / one_hour.count,
                               &cost.billionths)) {
      refuse("the cost of {} is too large to state", name.text());
    }
  }
  return cost;
}

}  // namespace fairledger
