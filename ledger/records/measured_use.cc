#include "ledger/records/measured_use.h"

#include "allocator/decimal.h"
#include "allocator/error.h"

namespace fairledger {

MeasuredUse MeasuredUse::rounded() const {
  MeasuredUse use = *this;
  for (const Measure& measure : measures) {
    if (std::optional<Amount>& value = use.*measure.member) {
      const Amount half = Amount::thousandths(measure.step.thousandths() / 2);
      value = measure.step * ((std::min(*value, measure.most) + half) / measure.step);
    }
  }
  return use;
}

void MeasuredUse::complete_from(const MeasuredUse& other) {
  for (const Measure& measure : measures) {
    this->*measure.member = std::max(this->*measure.member, other.*measure.member);
  }
}

Amount parse_measure(const Measure& measure, std::string_view text) {
  const std::optional<Int128> thousandths = parse_decimal(text, Amount::decimals);
  if (!thousandths || *thousandths < 0 || *thousandths > measure.most.thousandths()) {
    refuse("{} is not a number from 0 to {}", quote(text), measure.most / Amount::units(1));
  }
  return Amount::thousandths(static_cast<std::int64_t>(*thousandths));
}

}  // namespace fairledger
