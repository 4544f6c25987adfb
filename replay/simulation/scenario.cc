#include "replay/simulation/scenario.h"

#include <algorithm>

namespace fairledger {

PolicyChanged PolicyOverlay::instead_of(const PolicyChanged& recorded) {
  if (overrides_.empty()) {
    return recorded;
  }
  recorded_.follow(recorded);
  const PolicyDocument next = recorded_.policy().patched_in_turn(overrides_);
  const PolicyDocument patch = in_force_.patch_to(next);
  in_force_ = next;
  return {patch, recorded.actor, recorded.reason};
}

std::vector<TimedEvent> config_changes_under(const std::vector<TimedEvent>& recorded, const Scenario& scenario) {
  const Instant start = recorded.empty() ? Instant() : recorded.front().time;
  const auto is_policy = [](const TimedEvent& timed) { return std::holds_alternative<PolicyChanged>(timed.event); };
  PolicyOverlay overlay(scenario.overrides);
  std::vector<TimedEvent> config_changes;
  // Overrides may make sense only with what the record sets at its start, such as a lower min_chunk.
  const auto first_policy = std::ranges::find_if(recorded, is_policy);
  if (!scenario.overrides.empty() && (first_policy == recorded.end() || first_policy->time != start)) {
    config_changes.push_back({start, overlay.instead_of({})});
  }
  for (const AgentAdded& agent : scenario.cluster) {
    config_changes.push_back({start, agent});
  }
  for (const TimedEvent& timed : recorded) {
    if (is_policy(timed)) {
      config_changes.push_back({timed.time, overlay.instead_of(std::get<PolicyChanged>(timed.event))});
    } else if (scenario.cluster.empty() || !is_config_change(timed.event)) {
      config_changes.push_back(timed);
    }
  }
  return config_changes;
}

}  // namespace fairledger
