#include "allocator/decision.h"

#include <array>

#include "allocator/trace.h"

namespace fairledger {

std::string_view to_text(Stage stage) {
  constexpr std::array names{"guarantee", "fair_share", "reservation", "backfill", "priority"};
  return names.at(static_cast<std::size_t>(stage));
}

std::string_view to_text(Bound bound) {
  constexpr std::array names{"free", "chunk", "max_chunk", "guarantee", "limit", "headroom", "unit", "task"};
  return names.at(static_cast<std::size_t>(bound));
}

std::string_view to_text(Verdict verdict) {
  constexpr std::array names{"granted",  "filter",      "limit",         "headroom",      "no_claim",
                             "unit",     "too_small",   "max_per_cycle", "has_its_share", "no_room",
                             "reserved", "would_delay", "behind",        "outage"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::string_view to_text(Rescission::Reason reason) {
  constexpr std::array names{"timeout", "taken", "agent_changed", "framework_changed", "levels_changed"};
  return names.at(static_cast<std::size_t>(reason));
}

}  // namespace fairledger
