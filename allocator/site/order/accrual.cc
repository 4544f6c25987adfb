#include "allocator/site/order/accrual.h"

namespace fairledger::site {

void Accrual::add(const Terms& terms, std::uint64_t job, Instant now) {
  if (terms.on_accruing) {
    Group& group = groups_[terms.on_accruing->counter];
    group_of_[job] = terms.on_accruing->counter;
    if (Amount::units(group.accruing) >= terms.on_accruing->limit->bound) {
      group.others.insert(job);
      put_off_[job] = never;
      return;
    }
    ++group.accruing;
  }
  if (ages_from(job) == never) {
    put_off_[job] = now;
  }
}

void Accrual::remove(std::uint64_t job, Instant now) {
  put_off_.erase(job);
  const auto counter = group_of_.extract(job);
  if (!counter) {
    return;
  }
  Group& group = groups_.at(counter.mapped());
  if (group.others.erase(job) != 0) {
    return;
  }
  if (group.others.empty()) {
    --group.accruing;
  } else {
    put_off_[group.others.extract(group.others.begin()).value()] = now;
  }
}

void Accrual::forget_limits() {
  groups_.clear();
  group_of_.clear();
}

std::optional<Instant> Accrual::ages_from(std::uint64_t job) const {
  const auto found = put_off_.find(job);
  return found == put_off_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace fairledger::site
