#include "replay/audit/place_holdings.h"

namespace fairledger::audit {

void PlaceHoldings::count(Kept& kept, const RecordedNodes::Run& run, int sign) {
  const Resources amounts = nodes_.held_on(run, kept.nodes);
  if (amounts.empty()) {
    return;
  }
  Held& held = kept.held;
  const auto tenant = held.by_tenant.try_emplace(run.job->name(by_)).first;
  for (Resources* sum : {&held.total, &tenant->second}) {
    *sum = sign > 0 ? std::move(*sum) + amounts : std::move(*sum) - amounts;
  }
  if (tenant->second.empty()) {
    held.by_tenant.erase(tenant);
  }
  held.runs_by_partition[run.partition] += sign;
  if (held.runs_by_partition[run.partition] == 0) {
    held.runs_by_partition.erase(run.partition);
  }
}

const PlaceHoldings::Held& PlaceHoldings::on(const NodeSet& nodes) {
  auto kept = std::ranges::find(kept_, nodes, &Kept::nodes);
  if (kept == kept_.end()) {
    kept = kept_.insert(kept_.begin(), {nodes});
    std::ranges::for_each(nodes_.runs(), [&](const auto& entry) { count(*kept, entry.second, +1); });
  }
  kept->changes_unasked = 0;
  return kept->held;
}

void PlaceHoldings::note(const RecordedNodes::Run& run, int sign) {
  constexpr std::size_t most_changes_unasked = 64;
  std::erase_if(kept_, [&](const Kept& kept) { return kept.changes_unasked == most_changes_unasked; });
  for (Kept& kept : kept_) {
    ++kept.changes_unasked;
    count(kept, run, sign);
  }
}

}  // namespace fairledger::audit
