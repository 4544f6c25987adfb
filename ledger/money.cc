#include "ledger/money.h"

namespace fairledger {
namespace {

// An exact cost: whole billionths, and a fraction of one more.
struct ExactCost {
  Money whole;
  Int128 numerator = 0;
  Int128 denominator = 1;
};

ExactCost exact_cost(Money price, const Kind& resource, AmountTime used) {
  const Int128 one_hour = AmountTime::of(Amount::units(resource.is_in_bytes() ? 1024 : 1), std::chrono::hours(1)).count;
  // Whole hours and the rest apart, so that the products stay within 128 bits.
  Money of_hours;
  if (__builtin_mul_overflow(used.count / one_hour, price.billionths, &of_hours.billionths)) {
    refuse("the cost of {} is too large to state", resource.text());
  }
  const Int128 of_rest = used.count % one_hour * price.billionths;
  return {of_hours + Money{of_rest / one_hour}, of_rest % one_hour, one_hour};
}

Money rounded_half_to_even(Money money, bool is_slightly_more) {
  const Int128 cents = money.billionths / Money::cent;
  const Int128 rest = money.billionths % Money::cent;
  const bool goes_up = 2 * rest == Money::cent ? is_slightly_more || cents % 2 != 0 : 2 * rest > Money::cent;
  return {(cents + (goes_up ? 1 : 0)) * Money::cent};
}

}  // namespace

Money& Money::operator+=(Money other) {
  if (__builtin_add_overflow(billionths, other.billionths, &billionths)) {
    refuse("the cost is too large to state");
  }
  return *this;
}

Money rounded_to_cents(Money money) {
  return money < Money() ? -rounded_to_cents(-money) : rounded_half_to_even(money, /*is_slightly_more=*/false);
}

Money cost_at(Money price, const Kind& resource, AmountTime used) {
  const ExactCost cost = exact_cost(price, resource, used);
  return cost.whole + Money{2 * cost.numerator >= cost.denominator ? 1 : 0};
}

Money cost_in_cents_at(Money price, const Kind& resource, AmountTime used) {
  const ExactCost cost = exact_cost(price, resource, used);
  return rounded_half_to_even(cost.whole, cost.numerator > 0);
}

Int128 billionths_of_hours(const Kind& resource, AmountTime used) {
  return used.count < 0 ? -billionths_of_hours(resource, {-used.count})
                        : cost_at({1'000'000'000}, resource, used).billionths;
}

}  // namespace fairledger
