#include "ledger/resource_time.h"

#include <algorithm>

namespace fairledger {

AmountTime ResourceTime::operator[](const Kind& name) const {
  const auto* const found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? AmountTime() : found->total;
}

void ResourceTime::add(const Kind& name, AmountTime total) {
  if (auto* const found = std::ranges::find(entries_, name, &Entry::name); found != entries_.end()) {
    found->total += total;
  } else if (total.count != 0) {
    entries_.insert(std::ranges::lower_bound(entries_, name, {}, &Entry::name), {name, total});
  }
}

void ResourceTime::add(const Resources& held, Duration duration) {
  for (const auto& [kind, amount] : held) {
    add(kind.plain(), AmountTime::of(amount, duration));
  }
}

void ResourceTime::keep_only(const ResourceChoice& choice) {
  entries_.erase(
      std::ranges::remove_if(entries_, [&](const Entry& entry) { return !choice.shows(entry.name); }).begin(),
      entries_.end());
}

ResourceTime& ResourceTime::operator+=(const ResourceTime& other) {
  for (const auto& [name, total] : other) {
    add(name, total);
  }
  return *this;
}

}  // namespace fairledger
