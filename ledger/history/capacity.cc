#include "ledger/history/capacity.h"

#include <utility>

namespace fairledger {

void Capacity::follow(const Event& event) {
  const auto resize = [&](const AgentId& agent, const Resources& size) {
    total_ -= std::exchange(agents_[agent], size).by_name();
    total_ += size.by_name();
    for (const auto& [name, amount] : total_) {
      if (amount > Amount::max()) {
        refuse("the cluster would have more than 10^15 {}", name.text());
      }
    }
  };
  if (const auto* const added = std::get_if<AgentAdded>(&event)) {
    resize(added->agent, added->resources);
  } else if (const auto* const updated = std::get_if<AgentUpdated>(&event); updated != nullptr && updated->resources) {
    resize(updated->agent, *updated->resources);
  } else if (const auto* const removed = std::get_if<AgentRemoved>(&event)) {
    resize(removed->agent, {});
    agents_.erase(removed->agent);
  }
}

}  // namespace fairledger
