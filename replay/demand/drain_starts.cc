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

void see_job(const ObservedJob& job, DrainsByNode& drains) {
  constexpr Duration epilog = std::chrono::minutes(1);
  if (!job.from_slurm || !job.start) {
    return;
  }
  for (const AgentId& node : nodes_in(job.details.nodes.text(), {})) {
    const auto of_node = drains.find(node);
    if (of_node == drains.end()) {
      continue;
    }
    const auto next = std::ranges::upper_bound(of_node->second, *job.start, {},
                                               [](const Drain& drain) { return drain.outage->period.from; });
    if (next != of_node->second.end()) {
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
  history.for_each_job({}, [&](const ObservedJob& job) { see_job(job, drains); });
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
