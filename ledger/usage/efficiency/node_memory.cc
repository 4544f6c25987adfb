#include "ledger/usage/efficiency/node_memory.h"

#include "ledger/history/named_nodes.h"

namespace fairledger {

NodeMemory::NodeMemory(const ObservedHistory& history) {
  for (const TimedEvent& timed : history.stated_config_changes()) {
    if (const auto* const added = std::get_if<AgentAdded>(&timed.event)) {
      nodes_[added->agent] = max(nodes_[added->agent], added->resources.by_name());
    } else if (const auto* const updated = std::get_if<AgentUpdated>(&timed.event);
               updated != nullptr && updated->resources) {
      nodes_[updated->agent] = max(nodes_[updated->agent], updated->resources->by_name());
    }
  }
}

std::optional<NodeMemory::Rate> NodeMemory::rate_of(std::string_view list, const Name& agent) {
  constexpr std::size_t most_kept = 100'000;
  const std::string_view key = list.empty() ? agent.text() : list;
  if (const auto known = lists_.find(absl::string_view(key.data(), key.size())); known != lists_.end()) {
    return known->second;
  }
  Resources all;
  bool is_known = true;
  for (const AgentId& id : nodes_in(list, AgentId(agent))) {
    const auto node = nodes_.find(id);
    is_known = is_known && node != nodes_.end();
    all += is_known ? node->second : Resources();
  }
  const auto for_each = [&](const Kind& kind) {
    return all[kind].is_zero() ? 0 : Fraction::of(all[Kind::mem()], all[kind]).approximate();
  };
  if (lists_.size() == most_kept) {
    lists_.clear();
  }
  return lists_[std::string(key)] = is_known && !all[Kind::mem()].is_zero()
                                        ? std::optional(Rate{for_each(Kind::cpus()), for_each(Kind::gpus())})
                                        : std::nullopt;
}

}  // namespace fairledger
