#include "replay/report/known_capacity.h"

#include <fmt/format.h>

#include "allocator/site/spelling/values.h"
#include "ledger/history/named_nodes.h"
#include "ledger/history/registered_cluster.h"
#include "ledger/history/unknown_amounts.h"

namespace fairledger {
namespace {

// Where the nodes have other names than Slurm's, as those of --agent-count do, jobs say nothing about them.
std::vector<std::string> nodes_not_stated(const std::vector<TimedEvent>& config_changes,
                                          std::map<AgentId, NamedNode> named) {
  const std::size_t all = named.size();
  for (const auto& [time, event] : config_changes) {
    if (const auto* const added = std::get_if<AgentAdded>(&event)) {
      named.erase(added->agent);
    }
  }
  std::vector<std::string> names;
  std::ranges::for_each(named, [&](const auto& node) { names.emplace_back(node.first.text()); });
  return names.size() < all ? names : std::vector<std::string>();
}

bool is_slurms_without_settings(const ObservedHistory& history) {
  bool is_slurms = false;
  for (const ObservedHistory::Import& import : history.imports()) {
    if (!import.voided_at && import.batch.site_parts.test(static_cast<std::size_t>(SitePart::settings))) {
      return false;
    }
    is_slurms |= !import.voided_at && import.batch.format.starts_with("sacct");
  }
  return is_slurms;
}

// An empty kind stands for all.
std::set<Kind> unknown_kinds(const ObservedHistory& history, const PeriodFigures& figures, Notes& notes) {
  std::set<Kind> kinds;
  auto [config_changes, unknown] = registered_cluster(history);
  std::ranges::move(unknown_use(history, figures.period), std::back_inserter(unknown));
  for (const UnknownAmount& each : joined_within(std::move(unknown), figures.period)) {
    kinds.insert(each.resource);
  }
  if (const auto names = nodes_not_stated(config_changes, nodes_named_by_jobs(history, figures.period));
      !names.empty()) {
    kinds.emplace();
    notes.push_back(general_note(
        "unknown_capacity",
        "Jobs ran on nodes whose sizes the ledger lacks: {}. Import them, or Slurm's events with their TRES.",
        quote(slurm::compress_hosts(names))));
  }
  const Utilization& use = figures.cluster;
  if (use.capacity[Kind::gpus()] > AmountTime() && use.allocated[Kind::gpus()] == AmountTime() &&
      is_slurms_without_settings(history)) {
    kinds.insert(Kind::gpus());
    notes.push_back(general_note(
        "unknown_use",
        "No job held a GPU, and the ledger lacks Slurm's settings, which say whether it tracks them. So their use is "
        "unknown."));
  }
  return kinds;
}

// Returns the capacity that it takes out. Jobs go on while their node drains, so what they held was not out.
ResourceTime keep_known(const std::set<Kind>& unknown, Utilization& use) {
  Utilization known{use.allocated};
  ResourceTime withheld;
  for (const auto& [kind, capacity] : use.capacity) {
    if (unknown.contains(Kind()) || unknown.contains(is_gpu_type(kind) ? Kind::gpus() : kind) ||
        use.allocated[kind] > capacity) {
      withheld.add(kind, capacity);
    } else {
      known.capacity.add(kind, capacity);
      known.by_others.add(kind, std::min(use.by_others[kind], capacity - use.allocated[kind]));
      known.outage.add(kind, std::min(use.outage[kind], capacity - use.allocated[kind] - known.by_others[kind]));
    }
  }
  use = std::move(known);
  return withheld;
}

}  // namespace

WithheldCapacity keep_known_capacity(const ObservedHistory* history, PeriodFigures& figures,
                                     std::vector<NodePool>& pools, bool are_cards_known) {
  WithheldCapacity withheld;
  std::set<Kind> unknown = history == nullptr ? std::set<Kind>() : unknown_kinds(*history, figures, withheld.notes);
  if (!are_cards_known) {
    unknown.insert(Kind::gpus());
    withheld.notes.push_back(
        general_note("unknown_cards",
                     "Jobs held GPUs of no recorded type, which may be cards or slices of one. Their hours count "
                     "each as a card. Have AccountingStorageTRES name each type."));
  }
  for (const auto& [kind, capacity] : figures.cluster.capacity) {
    if (figures.cluster.allocated[kind] > capacity && !unknown.contains(Kind())) {
      withheld.notes.push_back(
          general_note("over_capacity", "The record has more {} in use than the stated cluster has.", kind.text()));
      unknown.insert(kind);
    }
  }
  withheld.capacity = keep_known(unknown, figures.cluster);
  withheld.is_all = figures.cluster.capacity.empty();
  std::ranges::for_each(figures.partitions, [&](auto& partition) { keep_known(unknown, partition.second.use); });
  std::ranges::for_each(pools, [&](NodePool& pool) { keep_known(unknown, pool.use); });
  std::vector<std::string_view> names;
  std::ranges::for_each(withheld.capacity, [&](const auto& each) { names.push_back(each.name.text()); });
  if (withheld.is_all || !names.empty()) {
    withheld.notes.push_back(
        general_note("no_utilization", "The report has no figures for utilization or idle capacity{}{}.",
                     withheld.is_all ? "" : " of ", withheld.is_all ? "" : fmt::to_string(fmt::join(names, ", "))));
  }
  return withheld;
}

}  // namespace fairledger
