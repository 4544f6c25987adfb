#include "ledger/usage/run_costs.h"

#include <algorithm>
#include "allocator/resource_names.h"
#include "ledger/history/named_nodes.h"
#include "ledger/usage/gpu_parts.h"
#include "ledger/usage/spreading.h"

namespace fairledger {

RunCosts::RunCosts(const RecordedUse& use, const Rates& rates) : prices_(use, rates), record_end_(use.span().to) {
  auto [query, cuts] = prices_.itemising({});
  cuts_ = std::move(cuts);
  std::ranges::sort(cuts_);
  goes_by_node_ = query.goes_by(UsageKey::node);
}

Money RunCosts::cost_of(const ObservedJob& job, const Period& period) {
  const Period run{job.start.value_or(never), std::min(job.end.value_or(never), record_end_)};
  const Period counted = run.clipped_to(period);
  const JobDetails& details = job.details;
  std::vector<AgentId> nodes = goes_by_node_ ? nodes_in(details.nodes.text(), job.agent) : std::vector<AgentId>();
  nodes.resize(std::max<std::size_t>(nodes.size(), 1));
  Money cost;
  for (Period part{counted.from, counted.from}; !counted.empty() && part.to < counted.to;) {
    const auto cut = std::ranges::upper_bound(cuts_, part.to);
    part = {part.to, cut == cuts_.end() ? counted.to : std::min(*cut, counted.to)};
    for (std::int64_t index = 0; const AgentId& node : nodes) {
      UsageReport::Row row{
          {{job.user, job.role},
           part,
           {.partition = details.partition, .qos = details.qos, .state = details.state, .node = node.name()}}};
      const NodePart node_part{index++, std::ssize(nodes)};
      for (const auto& [kind, amount] : job.all_resources()) {
        row.figures.used.add(kind, node_part.of(used_in(part, run, job.suspended, kind, amount)));
      }
      cost += prices_.cost_of(row);
    }
  }
  return cost;
}

}  // namespace fairledger
