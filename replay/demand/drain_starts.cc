#include "replay/demand/drain_starts.h"

#include <absl/container/flat_hash_map.h>

#include "ledger/history/named_nodes.h"

namespace fairledger {
namespace {

struct Drain {
  Outage* outage = nullptr;
  Instant last_start = Instant::min();  // of a job on its node
  bool follows_an_end = false;
};

using DrainsByNode = absl::flat_hash_map<AgentId, std::vector<Drain>>;  // each node's in time order

std::vector<std::vector<Drain>*> drains_on(const Name& nodes, DrainsByNode& drains) {
  std::vector<std::vector<Drain>*> found;
  for (const AgentId& node : nodes_in(nodes.text(), {})) {
    if (const auto of_node = drains.find(node); of_node != drains.end()) {
      found.push_back(&of_node->second);
    }
  }
  return found;
}

void see_job(const ObservedJob& job, const std::vector<std::vector<Drain>*>& drains) {
  constexpr Duration epilog = std::chrono::minutes(1);
  if (!job.from_slurm || !job.start) {
    return;
  }
  for (std::vector<Drain>* of_node : drains) {
    const auto next = std::ranges::upper_bound(*of_node, *job.start, {},
                                               [](const Drain& drain) { return drain.outage->period.from; });
    if (next != of_node->end()) {
      next->last_start = std::max(next->last_start, *job.start);
      next->follows_an_end |= job.end && std::chrono::abs(next->outage->period.from - *job.end) <= epilog;
    }
  }
}

}  // namespace

void infer_starts_of_drains(std::vector<Outage>& outages, const ObservedHistory& history, Notes& notes) {
  std::ranges::stable_sort(outages, {}, [](const Outage& outage) { return outage.period.from; });
  DrainsByNode drains;
  for (Outage& outage : outages) {
    if (const std::vector<AgentId> nodes = nodes_in(outage.kind == Outage::Kind::drained ? outage.nodes : "", {});
        nodes.size() == 1) {
      drains[nodes.front()].push_back({&outage});
    }
  }
  if (drains.empty()) {
    return;
  }
  absl::flat_hash_map<Name, std::vector<std::vector<Drain>*>> by_list;
  const Instant last = outages.back().period.from;
  history.for_each_job({.to = last}, [&](const ObservedJob& job) {
    const auto [of_list, is_new] = by_list.try_emplace(job.details.nodes);
    if (is_new) {
      of_list->second = drains_on(job.details.nodes, drains);
    }
    see_job(job, of_list->second);
  });
  std::map<std::pair<std::string, Instant>, std::vector<Drain>> together;  // by their reason and their end
  for (const auto& [node, of_node] : drains) {
    for (const Drain& drain : of_node) {
      if (drain.follows_an_end) {
        together[{drain.outage->reason, drain.outage->period.to}].push_back(drain);
      }
    }
  }
  std::uint64_t moved = 0;
  for (const auto& [key, all] : together) {
    const Instant last_of_all = std::ranges::max(all, {}, &Drain::last_start).last_start;
    for (const Drain& drain : all) {
      Instant& from = drain.outage->period.from;
      from = std::min(from, (last_of_all < from ? last_of_all : drain.last_start) + std::chrono::seconds(1));
      ++moved;
    }
  }
  add_note(notes, counted_note("inferred_drains",
                               "Drains taken to begin when the node's last job started, since Slurm recorded them only "
                               "as that job ended: {count}.",
                               moved));
}

}  // namespace fairledger
