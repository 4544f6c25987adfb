#include "ledger/history/named_nodes.h"

#include "allocator/site/spelling/values.h"

namespace fairledger {
namespace {

// Slurm has words such as "(unknown)" and "None assigned" for a list that it lacks.
std::vector<std::string> hosts_in(std::string_view list) {
  try {
    return list.find_first_of("( ") == std::string_view::npos ? slurm::expand_hosts(list) : std::vector<std::string>();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::map<AgentId, NamedNode> nodes_named_by_jobs(const ObservedHistory& history, const Period& period) {
  std::map<AgentId, NamedNode> nodes;
  history.for_each_block(period, [&](const JobBlock& block, RowNumber first_row) {
    const JobBlock::Texts& lists = block.texts_of(&JobDetails::nodes);
    const JobBlock::Texts& partitions = block.texts_of(&JobDetails::partition);
    absl::flat_hash_map<std::pair<std::int64_t, std::int64_t>, Period> starts;  // by list and partition
    for (std::size_t row = 0; row < block.size(); ++row) {
      if (history.standing()[first_row + row] && block.has(JobBlock::from_slurm, row) &&
          block.has(JobBlock::has_start, row) && period.contains(block.run_of(row).from)) {
        starts.try_emplace({JobBlock::at(lists.numbers, row), JobBlock::at(partitions.numbers, row)}, Period::nothing())
            .first->second.extend_to(block.run_of(row).from);
      }
    }
    for (const auto& [texts, times] : starts) {
      for (const std::string& name : hosts_in(lists.value(texts.first))) {
        NamedNode& node = nodes[AgentId(name)];
        node.starts.extend_to(times);
        node.partitions.emplace(partitions.value(texts.second));
      }
    }
  });
  return nodes;
}

std::vector<AgentId> nodes_in(std::string_view list, const AgentId& agent) {
  if (list.empty()) {
    return agent.empty() ? std::vector<AgentId>() : std::vector{agent};
  }
  const std::vector<std::string> names = hosts_in(list);
  return {names.begin(), names.end()};
}

}  // namespace fairledger
