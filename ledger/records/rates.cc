#include "ledger/records/rates.h"

namespace fairledger {

Money Rates::cost_of(const ResourceTime& used) const {
  Money cost;
  for (const auto& [name, price] : prices) {
    cost += cost_at(price, name, used[name]);
  }
  return cost;
}

bool Rates::go_by_state() const { return !std::ranges::all_of(entries, &Name::empty, &RateEntry::state); }

bool Rates::names(const Kind& resource) const {
  return prices.contains(resource) ||
         std::ranges::any_of(entries, [&](const RateEntry& entry) { return entry.prices.contains(resource); });
}

}  // namespace fairledger
