#include "replay/scenario.h"

#include <algorithm>

namespace fairledger {

PolicyChanged PolicyOverlay::instead_of(const PolicyChanged& recorded) {
  if (overrides_.empty()) {
    return recorded;
  }
  recorded_ = recorded_.patched(recorded.patch);
  const PolicyDocument next = recorded_.patched_in_turn(overrides_);
  return {std::exchange(in_force_, next).patch_to(next), recorded.actor, recorded.reason};
}

std::vector<TimedEvent> changed_setting(const std::vector<TimedEvent>& recorded, const Scenario& scenario) {
  const Instant start = recorded.empty() ? Instant() : recorded.front().time;
  const auto is_policy = [](const TimedEvent& timed) { return std::holds_alternative<PolicyChanged>(timed.event); };
  PolicyOverlay overlay(scenario.overrides);
  std::vector<TimedEvent> setting;
  // Overrides may make sense only with what the record sets at its start, such as a lower min_chunk.
  const auto first_policy = std::ranges::find_if(recorded, is_policy);
  if (!scenario.overrides.empty() && (first_policy == recorded.end() || first_policy->time != start)) {
    setting.push_back({start, overlay.instead_of({})});
  }
  for (const AgentAdded& agent : scenario.cluster) {
    setting.push_back({start, agent});
  }
  for (const TimedEvent& timed : recorded) {
    if (is_policy(timed)) {
      setting.push_back({timed.time, overlay.instead_of(std::get<PolicyChanged>(timed.event))});
    } else if (scenario.cluster.empty() || !is_setting(timed.event)) {
      setting.push_back(timed);
    }
  }
  return setting;
}

}  // namespace fairledger
