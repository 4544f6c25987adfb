#include "replay/waits/holding_time.h"

namespace fairledger::audit {

void HoldingTime::count(const NodeSet& nodes, Duration length) {
  nodes.for_each([&](NodeIndex node) {
    by_node_.resize(std::max(by_node_.size(), node + 1));
    by_node_[node] += length;
  });
  for (const auto& [partition, held] : site_.unplaced()) {
    if (site_.nodes_at(partition).meets(nodes)) {
      by_partition_[partition] += length;
    }
  }
}

AmountTime HoldingTime::reading(const RecordedRun& run) const {
  const auto held_for = [&](const Resources& held, Duration length) {
    return AmountTime::of(held.by_name()[resource_], length);
  };
  if (run.parts.empty()) {
    const auto counted = by_partition_.find(run.where);
    return counted == by_partition_.end() ? AmountTime() : held_for(run.on_nodes, counted->second);
  }
  AmountTime sum;
  for (const site::Part& part : run.parts) {
    sum += part.node < by_node_.size() ? held_for(part.held, by_node_[part.node]) : AmountTime();
  }
  return sum;
}

void HoldingTime::start(const RecordedRun& run) {
  if (const AmountTime before = reading(run); before != AmountTime()) {
    at_start_[&run] = before;
  }
}

AmountTime HoldingTime::end(const RecordedRun& run) {
  const auto started = at_start_.extract(&run);
  return reading(run) - (started ? started.mapped() : AmountTime());
}

}  // namespace fairledger::audit
