#include "ledger/history/peak_use.h"

#include <absl/container/btree_map.h>

#include <algorithm>

#include "allocator/resource_text.h"
#include "ledger/history/capacity.h"
#include "ledger/history/registered_cluster.h"
#include "ledger/history/unknown_amounts.h"

namespace fairledger {
namespace {

bool has_agents(const std::vector<TimedEvent>& config_changes) {
  return std::ranges::any_of(config_changes,
                             [](const TimedEvent& timed) { return std::holds_alternative<AgentAdded>(timed.event); });
}

// Follows one resource through time. Blocks come in the order of their first times, so only their overlap is in memory.
struct Gauge {
  absl::btree_map<Instant, Int128> changes;
  Int128 level = 0;
  Amount peak;
  Amount worst_use;  // when it was furthest above the capacity
  Amount worst_capacity;
  bool is_stated = false;
  Capacity capacity;
  std::size_t next_event = 0;

  void advance(const Kind& name, Instant until, const std::vector<TimedEvent>& config_changes) {
    auto change = changes.begin();
    for (; change != changes.end() && change->first < until; ++change) {
      for (; next_event < config_changes.size() && config_changes[next_event].time <= change->first; ++next_event) {
        capacity.follow(config_changes[next_event].event);
      }
      level += change->second;
      const Amount use =
          Amount::thousandths(static_cast<std::int64_t>(std::min<Int128>(level, Amount::max().thousandths())));
      const Amount stated = capacity.total()[name];
      peak = std::max(peak, use);
      is_stated |= !stated.is_zero();
      if (use - stated > worst_use - worst_capacity) {
        worst_use = use;
        worst_capacity = stated;
      }
    }
    changes.erase(changes.begin(), change);
  }
};

void add_runs(const JobBlock& block, RowNumber first_row, const ObservedHistory& history, const Period& period,
              std::map<Kind, Gauge>& gauges) {
  for (std::size_t kind = 0; kind < block.kinds.size(); ++kind) {
    Gauge& gauge = gauges[block.kinds[kind]];
    for (std::size_t row = 0; row < block.size(); ++row) {
      const Period run = history.run_of(block, first_row, row).clipped_to(period);
      if (history.standing()[first_row + row] && block.has(JobBlock::has_start, row) && !run.empty() &&
          block.amounts[kind][row] != 0) {
        gauge.changes[run.from] += block.amounts[kind][row];
        gauge.changes[run.to] -= block.amounts[kind][row];
      }
    }
  }
}

}  // namespace

PeakUse peak_use(const ObservedHistory& history, const Period& period) {
  const std::vector<TimedEvent> config_changes = history.config_changes();
  std::vector<ObservedHistory::Block> blocks = history.blocks();
  std::erase_if(blocks, [&](const ObservedHistory::Block& block) {
    return Period{block.entry.span.from, history.reach_of(block)}.clipped_to(period).empty();
  });
  std::ranges::sort(blocks, {}, [](const ObservedHistory::Block& block) { return block.entry.span.from; });
  std::map<Kind, Gauge> gauges;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    add_runs(history.load(blocks[i]), blocks[i].first_row, history, period, gauges);
    for (auto& [name, gauge] : gauges) {
      gauge.advance(name, i + 1 < blocks.size() ? blocks[i + 1].entry.span.from : never, config_changes);
    }
  }
  PeakUse found{.has_cluster = has_agents(config_changes)};
  for (const auto& [name, gauge] : gauges) {
    found.peak.add(name, gauge.peak);
    if (found.has_cluster && gauge.worst_use > gauge.worst_capacity) {
      found.notes.push_back(
          !gauge.is_stated
              ? general_note("over_capacity", "The record has use of {}, of which the stated cluster has none.",
                             name.text())
              : general_note("over_capacity",
                             "Recorded use exceeds the stated capacity: it reaches {} {} where the cluster has {}.",
                             to_text(gauge.worst_use), name.text(), to_text(gauge.worst_capacity)));
    }
  }
  return found;
}

std::vector<TimedEvent> config_changes_with_cluster(const ObservedHistory& history, const Period& period,
                                                    const Zone& zone, Notes& caveats, Notes& notes) {
  auto [config_changes, unknown] = registered_cluster(history);
  std::ranges::move(unknown_capacity_notes(joined_within(unknown, period.clipped_to(history.span())), zone),
                    std::back_inserter(caveats));
  const PeakUse use = peak_use(history, has_agents(config_changes) ? period : Period());
  notes.insert(notes.end(), use.notes.begin(), use.notes.end());
  if (!use.has_cluster) {
    config_changes.insert(config_changes.begin(), {Instant(), AgentAdded{AgentId("peak"), use.peak}});
    caveats.push_back(
        general_note("assumed_cluster",
                     "The history states no cluster size, so the cluster is assumed to be one node of the peak "
                     "recorded use, {}. State it with `import --nodes FILE`.",
                     to_text(use.peak)));
  }
  return std::move(config_changes);
}

}  // namespace fairledger
