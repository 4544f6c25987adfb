#include "ledger/usage/rated_nodes.h"

#include <nlohmann/json.hpp>

#include "allocator/text.h"

namespace fairledger {

RatedNodes::RatedNodes(const std::vector<TimedEvent>& config_changes, const RateEntry& rate) {
  const nlohmann::json::json_pointer nodes_key("/slurm/node");
  for (const auto& [time, event] : config_changes) {
    const auto* const updated = std::get_if<AgentUpdated>(&event);
    const auto* const policy = std::get_if<PolicyChanged>(&event);
    if (const auto* const added = std::get_if<AgentAdded>(&event); added != nullptr && !rate.node_feature.empty()) {
      nodes_.try_emplace(added->agent, Node{time});  // the policy does not name a node that has no features
    } else if (rate.node_feature.empty() && updated != nullptr && updated->labels) {
      note(updated->agent, time, std::ranges::all_of(rate.node_labels, [&](const auto& label) {
             return updated->labels->label(label.first.text()) == label.second.text();
           }));
    } else if (!rate.node_feature.empty() && policy != nullptr) {
      const nlohmann::json patch = nlohmann::json::parse(policy->patch.json());
      const nlohmann::json nodes = patch.contains(nodes_key) ? patch[nodes_key] : nlohmann::json::object();
      for (auto each = nodes_.begin(); nodes.is_null() && each != nodes_.end(); ++each) {
        note(each->first, time, false);
      }
      for (const auto& [name, keys] : nodes.items()) {
        if (keys.is_null() || keys.contains("Features")) {
          const std::string features =
              keys.is_null() || !keys["Features"].is_string() ? "" : lowercase(keys["Features"].get<std::string>());
          note(AgentId(name), time, std::ranges::count(split(features, ","), rate.node_feature.text()) != 0);
        }
      }
    }
  }
}

// What is first known of a node holds for its past too. A new node gets its labels over its first minutes.
void RatedNodes::note(const AgentId& node, Instant time, bool matches) {
  constexpr Duration time_to_label = std::chrono::minutes(10);
  Node& known = nodes_.try_emplace(node, Node{time}).first->second;
  if (matches != (known.flips.size() % 2 == 1)) {
    known.flips.push_back(known.flips.empty() && time - known.first_seen <= time_to_label ? Instant::min() : time);
  }
}

bool RatedNodes::has(const AgentId& node, Instant time) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() &&
         (std::ranges::upper_bound(found->second.flips, time) - found->second.flips.begin()) % 2 == 1;
}

std::vector<Instant> RatedNodes::changes() const {
  std::vector<Instant> times;
  for (const auto& [name, node] : nodes_) {
    times.insert(times.end(), node.flips.begin(), node.flips.end());
  }
  return times;
}

std::vector<TimedEvent> config_changes_in(const RecordedUse& use) {
  if (use.history() != nullptr) {
    return use.history()->config_changes();
  }
  std::vector<TimedEvent> changes;
  use.journal().scan({.to = use.size(), .with_offers = false}, [&](LedgerSize /*position*/, const Record& record) {
    if (const auto* const applied = std::get_if<AppliedEvent>(&record.body);
        applied != nullptr && is_config_change(applied->event)) {
      changes.push_back({record.time, applied->event});
    }
    return true;
  });
  return changes;
}

}  // namespace fairledger
