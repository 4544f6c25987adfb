#include "replay/demand/shared_details.h"

#include "allocator/resource_names.h"
#include "ledger/history/capacity.h"

namespace fairledger {

SharedDetails::SharedDetails(const std::vector<TimedEvent>& config_changes) {
  Capacity capacity;
  for (const auto& [time, event] : config_changes) {
    capacity.follow(event);
    for (const auto& [name, amount] : capacity.total()) {
      if (is_shared_out(name)) {
        since_.emplace(name, time);
      }
    }
  }
}

void SharedDetails::add_limited(const std::vector<TimedEvent>& config_changes) {
  PolicyDocument document;
  for (const TimedEvent& timed : config_changes) {
    const auto* const changed = std::get_if<PolicyChanged>(&timed.event);
    if (changed == nullptr) {
      continue;
    }
    document = document.patched_in_turn({changed->patch});
    const Policy policy = Policy::from(document);
    for (const auto& [role, settings] : policy.roles) {
      for (const auto& [name, amount] : settings.limit) {
        add(name);
      }
    }
  }
}

Resources SharedDetails::of(const ObservedJob& job) const {
  Resources shared;
  for (const auto& [name, amount] : job.details.other) {
    if (const auto since = since_.find(name); since != since_.end() && since->second <= job.start.value_or(never)) {
      shared.add(name, amount);
    }
  }
  return shared;
}

}  // namespace fairledger
