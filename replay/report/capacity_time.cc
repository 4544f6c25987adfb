#include "replay/report/capacity_time.h"

#include "allocator/site/rules/rules.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/observed_history.h"
#include "replay/demand/core_reservations.h"
#include "replay/demand/outages.h"

namespace fairledger {
namespace {

class CapacityTime {
 public:
  // The outages are by their starts.
  CapacityTime(const std::vector<Outage>& outages, const std::vector<CoreReservation>& of_cores, PeriodFigures& figures)
      : figures_(figures) {
    for (const auto& [outage, cpus] : of_cores) {
      for (const auto& [node, amount] : outage.is_maintenance() ? cpus : std::map<AgentId, Amount>()) {
        nodes_[node].cores_in_maintenance.emplace_back(outage.period, amount);
      }
    }
    for (const Outage& outage : outages) {
      const bool is_planned = outage.is_maintenance() || outage.kind == Outage::Kind::powered_down;
      if (!is_planned || outage.nodes.empty() || outage.period.clipped_to(figures.period).empty()) {
        continue;
      }
      for (const std::string& name : slurm::expand_hosts(outage.nodes)) {
        std::vector<Period>& periods = nodes_[AgentId(name)].planned;
        if (periods.empty() || periods.back().to < outage.period.from) {
          periods.push_back(outage.period);
        }
        periods.back().extend_to(outage.period);
      }
    }
  }

  void follow(Instant time, const Event& event) {
    std::visit(Overloaded{[&](const AgentAdded& added) { count(added.agent, time).is_draining = false; },
                          [&](const AgentRemoved& removed) { count(removed.agent, time); },
                          [&](const AgentUpdated& updated) {
                            Node& node = count(updated.agent, time);
                            node.is_draining = updated.draining.value_or(node.is_draining);
                          },
                          [&](const PolicyChanged&) {
                            count_all(time);
                            partitions_.reset();
                          },
                          [](const auto&) {}},
               event);
    config_.follow(event);
  }

  void count_all(Instant until) {
    std::ranges::for_each(config_.capacity().agents(), [&](const auto& agent) { count(agent.first, until); });
  }

  std::map<std::vector<Name>, Utilization> by_partitions;
  std::map<AgentId, std::set<Name>> partitions_of_node;

 private:
  struct Node {
    Instant counted_until = Instant::min();
    bool is_draining = false;
    std::vector<Period> planned;  // outages, apart from each other
    std::vector<std::pair<Period, Amount>> cores_in_maintenance;
  };
  struct Partitions {
    std::vector<Name> of_all_nodes;
    absl::flat_hash_map<AgentId, std::vector<Name>> by_node;
  };

  std::vector<Name> partitions_of(const AgentId& agent) {
    if (!partitions_) {
      partitions_.emplace();
      for (const auto& [name, partition] : site::Rules::of(Policy::from(config_.policy())).partitions) {
        if (!partition.nodes) {
          partitions_->of_all_nodes.push_back(name);
        }
        for (const AgentId& node : partition.nodes.value_or(std::vector<AgentId>())) {
          partitions_->by_node[node].push_back(name);
        }
      }
    }
    std::vector<Name> names = partitions_->by_node[agent];
    names.insert(names.end(), partitions_->of_all_nodes.begin(), partitions_->of_all_nodes.end());
    return names;
  }

  Node& count(const AgentId& agent, Instant until) {
    Node& node = nodes_[agent];
    const Period stretch = Period{std::exchange(node.counted_until, until), until}.clipped_to(figures_.period);
    const auto present = config_.capacity().agents().find(agent);
    if (stretch.empty() || present == config_.capacity().agents().end()) {
      return node;
    }
    Duration reserved{};
    std::ranges::for_each(node.planned, [&](const Period& period) { reserved += period.clipped_to(stretch).length(); });
    AmountTime cores;
    for (const auto& [period, cpus] : node.cores_in_maintenance) {
      cores += AmountTime::of(cpus, node.is_draining ? Duration() : period.clipped_to(stretch).length());
    }
    const auto add_to = [&](Utilization& totals) {
      totals.outage.add(Kind::cpus(), cores);
      totals.capacity.add(present->second, stretch.length());
      totals.outage.add(present->second, node.is_draining ? stretch.length() : reserved);
    };
    add_to(figures_.cluster);
    const std::vector<Name> partitions = partitions_of(agent);
    std::ranges::for_each(partitions, [&](const Name& name) { add_to(figures_.partitions[name].use); });
    add_to(by_partitions[partitions]);
    partitions_of_node[agent].insert(partitions.begin(), partitions.end());
    return node;
  }

  PeriodFigures& figures_;
  ClusterConfig config_;
  absl::flat_hash_map<AgentId, Node> nodes_;
  std::optional<Partitions> partitions_;
};

std::vector<NodePool> pools_of(const std::map<std::vector<Name>, Utilization>& by_partitions) {
  std::vector<NodePool> pools;
  for (const auto& [partitions, use] : by_partitions) {
    NodePool joined{{partitions.begin(), partitions.end()}, {}, use};
    const auto shared = std::ranges::partition(pools, [&, &own = partitions](const NodePool& pool) {
      return std::ranges::find_first_of(own, pool.partitions) == own.end();
    });
    for (NodePool& pool : shared) {
      joined.partitions.merge(pool.partitions);
      joined.use.capacity += pool.use.capacity;
      joined.use.outage += pool.use.outage;
    }
    pools.erase(shared.begin(), shared.end());
    pools.push_back(std::move(joined));
  }
  return pools;
}

// Where jobs ran in a partition whose nodes are unknown, only the whole cluster is sure to have held them.
std::vector<NodePool> with_allocated(std::vector<NodePool> pools, const PeriodFigures& figures) {
  const auto cpus_of = [&](const Name& partition) {
    return figures.partitions.at(partition).use.allocated[Kind::cpus()];
  };
  for (const auto& [name, partition] : figures.partitions) {
    const auto pool =
        std::ranges::find_if(pools, [&, &name = name](const NodePool& each) { return each.partitions.contains(name); });
    if (pool == pools.end()) {
      return {{.use = figures.cluster}};
    }
    pool->use.allocated += partition.use.allocated;
    pool->busiest = std::ranges::max(pool->partitions, {}, cpus_of);
  }
  return pools;
}

}  // namespace

// The first and the last job of a dump lie a little inside its period, and the cluster was there all the same.
Period recorded_part(const Period& period, const Period& span) {
  const Period part = period.clipped_to(span);
  if (part.empty()) {
    return part;
  }
  return {period.from > part.from - ObservedHistory::shortest_gap ? period.from : part.from,
          period.to < part.to + ObservedHistory::shortest_gap ? period.to : part.to};
}

NodePools add_capacity(const std::vector<TimedEvent>& config_changes, std::vector<Outage> outages,
                       PeriodFigures& figures) {
  const std::vector<CoreReservation> of_cores = take_core_reservations(outages, config_changes);
  CapacityTime capacity(outages, of_cores, figures);
  for (const auto& [time, event] : with_outages(config_changes, outages)) {
    if (time < figures.period.to) {
      capacity.follow(time, event);
    }
  }
  capacity.count_all(figures.period.to);
  return {with_allocated(pools_of(capacity.by_partitions), figures), std::move(capacity.partitions_of_node)};
}

}  // namespace fairledger
