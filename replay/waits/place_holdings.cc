#include "replay/waits/place_holdings.h"

namespace fairledger::audit {

void PlaceHoldings::count(Kept& kept, const RecordedRun& run, int sign) {
  if (!run.parts.empty() &&
      std::ranges::none_of(run.parts, [&](const site::Part& part) { return kept.nodes.contains(part.node); })) {
    return;
  }
  const Resources amounts = site_.held_on(run, kept.nodes);
  if (amounts.empty()) {
    return;
  }
  Held& held = kept.held;
  const std::size_t party = party_of_(run);
  held.by_party.resize(std::max(held.by_party.size(), party + 1));
  for (Resources* sum : {&held.total, &held.by_party[party]}) {
    sign > 0 ? * sum += amounts : * sum -= amounts;
  }
  held.runs_by_partition[run.where] += sign;
  if (held.runs_by_partition[run.where] == 0) {
    held.runs_by_partition.erase(run.where);
  }
}

// A node that joins or leaves makes a new set, which is much like one that is kept.
PlaceHoldings::Kept PlaceHoldings::counted(const NodeSet& nodes) {
  const auto distance = [&](const Kept& kept) { return (kept.nodes ^ nodes).size(); };
  const auto nearest = std::ranges::min_element(kept_, {}, distance);
  if (has_unplaced_work() || nearest == kept_.end() || 2 * distance(*nearest) > site_.nodes().present().size()) {
    Kept fresh{nodes};
    std::ranges::for_each(site_.runs(), [&](const site::Run* run) { count(fresh, recorded(*run), +1); });
    return fresh;
  }
  constexpr std::int64_t few_nodes = 8;  // to move back over them costs less than to keep both sets
  const bool is_near = distance(*nearest) <= few_nodes;
  Kept moved = is_near ? std::move(*nearest) : *nearest;
  if (is_near) {
    kept_.erase(nearest);
  }
  const std::vector<const RecordedRun*> runs = site_.runs_on(moved.nodes ^ nodes);
  std::ranges::for_each(runs, [&](const RecordedRun* run) { count(moved, *run, -1); });
  moved.nodes = nodes;
  std::ranges::for_each(runs, [&](const RecordedRun* run) { count(moved, *run, +1); });
  return moved;
}

const PlaceHoldings::Held& PlaceHoldings::on(const NodeSet& nodes) {
  auto kept = std::ranges::find(kept_, nodes, &Kept::nodes);
  if (kept == kept_.end()) {
    kept_.push_front(counted(nodes));
    kept = kept_.begin();
  }
  kept->changes_unasked = 0;
  return kept->held;
}

void PlaceHoldings::age() {
  const auto most_changes_unasked = std::max<std::ptrdiff_t>(site_.runs().end() - site_.runs().begin(), 64);
  std::erase_if(kept_, [&](const Kept& kept) { return kept.changes_unasked >= most_changes_unasked; });
  std::ranges::for_each(kept_, [](Kept& kept) { ++kept.changes_unasked; });
}

void PlaceHoldings::note(const RecordedRun& run, int sign) {
  age();
  std::ranges::for_each(kept_, [&](Kept& kept) { count(kept, run, sign); });
}

// The partitions say where the work lies whose place is unknown.
void PlaceHoldings::note_config_change() {
  if (has_unplaced_work()) {
    kept_.clear();
  }
  age();
}

}  // namespace fairledger::audit
