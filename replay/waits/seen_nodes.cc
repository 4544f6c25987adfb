#include "replay/waits/queue_record.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <set>

#include "ledger/history/named_nodes.h"

namespace fairledger::audit {

std::vector<QueueRecord::NodeSighting> partitions_by_use(const ObservedHistory& history, Instant before) {
  absl::flat_hash_map<std::pair<Name, Name>, Instant> lists;
  history.for_each_row({.to = before}, [&](RowNumber /*row*/, const ObservedJob& job) {
    if (job.start.value_or(never) < before && !job.details.partition.empty() && !job.details.nodes.empty()) {
      Instant& first = lists.try_emplace({job.details.partition, job.details.nodes}, never).first->second;
      first = std::min(first, *job.start);
    }
  });
  std::map<std::pair<Name, AgentId>, Instant> nodes;
  for (const auto& [list, time] : lists) {
    for (const AgentId& node : nodes_in(list.second.text(), {})) {
      Instant& first = nodes.try_emplace({list.first, node}, never).first->second;
      first = std::min(first, time);
    }
  }
  std::vector<QueueRecord::NodeSighting> sightings;
  sightings.reserve(nodes.size());
  for (const auto& [key, time] : nodes) {
    sightings.push_back({time, key.first, key.second});
  }
  std::ranges::stable_sort(sightings, {}, &QueueRecord::NodeSighting::time);
  return sightings;
}

std::vector<AgentAdded> nodes_by_use(const ObservedHistory& history) {
  struct Step {
    Instant time;
    bool starts;
    std::size_t amounts;
  };
  std::map<AgentId, std::vector<Step>> steps;
  std::vector<Resources> amounts;
  std::set<Name> partitions;
  bool all_name_nodes = true;
  history.for_each_job({}, [&](const ObservedJob& job) {
    if (!all_name_nodes || !job.start || job.end == job.start) {
      return;
    }
    const std::vector<AgentId> nodes = nodes_in(job.details.nodes.text(), {});
    all_name_nodes = !nodes.empty();
    partitions.insert(job.details.partition);
    Resources& on_each = amounts.emplace_back();
    for (const auto& [kind, amount] : all_name_nodes ? job.all_resources() : Resources()) {
      const bool counts = is_gpu_type(kind) || !job.resources[kind].is_zero();
      on_each.add(kind, counts ? Fraction{1, std::ssize(nodes)}.rounded_down(amount) : Amount());
    }
    for (const AgentId& node : nodes) {
      steps[node].push_back({*job.start, true, amounts.size() - 1});
      steps[node].push_back({job.end.value_or(never), false, amounts.size() - 1});
    }
  });
  std::vector<AgentAdded> sized;
  if (!all_name_nodes || partitions.size() < 2) {
    return sized;
  }
  for (auto& [node, changes] : steps) {
    std::ranges::sort(changes, {}, [](const Step& step) { return std::pair(step.time, step.starts); });
    Resources held;
    Resources peak;
    for (const Step& step : changes) {
      held = step.starts ? held + amounts[step.amounts] : held - amounts[step.amounts];
      peak = max(std::move(peak), held);
    }
    sized.push_back({node, peak});
  }
  return sized;
}

}  // namespace fairledger::audit
