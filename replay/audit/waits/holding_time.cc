#include "replay/audit/waits/holding_time.h"

namespace fairledger::audit {

void HoldingTime::count(const NodeSet& nodes, Duration length) {
  nodes.for_each([&](NodeIndex node) { by_node_[node] += length; });
  for (const auto& [partition, held] : nodes_.unplaced()) {
    if (nodes_.partition(partition).meets(nodes)) {
      by_partition_[partition] += length;
    }
  }
}

AmountTime HoldingTime::reading(const RecordedNodes::Run& run) const {
  const auto held_for = [&](const Resources& held, Duration length) {
    return AmountTime::of(held.by_name()[resource_], length);
  };
  if (run.parts.empty()) {
    const auto counted = by_partition_.find(run.partition);
    return counted == by_partition_.end() ? AmountTime() : held_for(run.held, counted->second);
  }
  AmountTime sum;
  for (const RecordedNodes::Part& part : run.parts) {
    sum += held_for(part.held, by_node_[part.node]);
  }
  return sum;
}

void HoldingTime::start(const RecordedNodes::Run& run) {
  if (const AmountTime before = reading(run); before != AmountTime()) {
    at_start_[run.job] = before;
  }
}

AmountTime HoldingTime::end(const RecordedNodes::Run& run) {
  const auto started = at_start_.extract(run.job);
  return reading(run) - (started ? started.mapped() : AmountTime());
}

}  // namespace fairledger::audit
