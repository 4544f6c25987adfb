#include "replay/waits/queue_demand.h"

namespace fairledger::audit {

std::vector<NodeGroup> node_groups(RecordedSite& site, const std::set<Name>& partitions, const NodeSet& out) {
  constexpr std::size_t most_unions = 64;  // their number can double with each partition
  const NodeSet up = site.nodes().present() - out;
  std::vector<NodeSet> sets;
  const auto add = [&](const NodeSet& set) {
    if (set != up && std::ranges::find(sets, set) == sets.end()) {
      sets.push_back(set);
    }
  };
  std::ranges::for_each(partitions, [&](const Name& name) { add(site.nodes_at(name) - out); });
  const std::size_t own_sets = sets.size();
  for (std::size_t index = 0; index < sets.size(); ++index) {
    for (std::size_t own = 0; own < own_sets && sets.size() < own_sets + most_unions; ++own) {
      if (NodeSet joined = sets[index]; joined.meets(sets[own])) {
        add(joined |= sets[own]);
      }
    }
  }
  std::vector<NodeGroup> groups;
  for (const NodeSet& set : sets) {
    NodeGroup& group = groups.emplace_back(NodeGroup{site.nodes().size_of(set)});
    std::ranges::copy_if(partitions, std::inserter(group.partitions, group.partitions.end()),
                         [&](const Name& name) { return (site.nodes_at(name) - out - set).empty(); });
  }
  return groups;
}

}  // namespace fairledger::audit
