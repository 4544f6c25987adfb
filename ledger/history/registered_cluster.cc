#include "ledger/history/registered_cluster.h"

#include <nlohmann/json.hpp>

#include "allocator/site/spelling/values.h"
#include "ledger/history/cluster_config.h"
#include "ledger/history/named_nodes.h"

namespace fairledger {
namespace {

using NodeSizes = std::map<AgentId, Resources>;

Resources total_of(const NodeSizes& nodes) {
  Resources total;
  std::ranges::for_each(nodes, [&](const auto& node) { total += node.second; });
  return total;
}

// Slurm registers GPUs only if it tracks them, and memory with the part that is kept for the system.
std::vector<Kind> kinds_that_differ(const Resources& ours, const Resources& registered) {
  std::vector<Kind> kinds;
  for (const auto& [kind, amount] : registered) {
    if (kind == Kind::mem() ? ours[kind] > amount : ours[kind] != amount) {
      kinds.push_back(kind);
    }
  }
  return kinds;
}

// Nodes of no known size share what is left of the total.
void share_rest(NodeSizes& nodes, const std::vector<AgentId>& unsized, const Resources& total) {
  const Resources known = total_of(nodes);
  for (const auto& [kind, amount] : total) {
    std::int64_t left = std::max(amount - known[kind], Amount()) / Amount::units(1);
    for (auto node = unsized.begin(); node != unsized.end(); ++node) {
      const std::int64_t part = left / (unsized.end() - node);
      nodes[*node].add(kind, Amount::units(part));
      left -= part;
    }
  }
}

class ClusterCorrection {
 public:
  ClusterCorrection(const ObservedHistory& history, const std::vector<TimedEvent>& stated)
      : history_(history), stated_(stated) {
    for (const ObservedHistory::Import& import : history.imports()) {
      const BatchEnd& batch = import.batch;
      if (!import.voided_at && batch.site_parts.test(static_cast<std::size_t>(SitePart::nodes)) &&
          batch.site_seen != Instant()) {
        sightings_.insert(batch.site_seen);
      }
    }
  }

  RegisteredCluster make(const std::vector<Registration>& registrations) {
    const Instant first = std::min(registrations.front().period.from, sighting_after(Instant()));
    unknown_.push_back({UnknownAmount::Of::capacity, {}, {.to = first}});
    for (const Registration& registration : registrations) {
      Period period = registration.period;
      if (period.to > history_.span().from && !period.empty()) {
        NodeSizes nodes = nodes_during(registration, /*is_last=*/&registration == &registrations.back());
        // Once the nodes have been seen, the imports follow them more closely.
        period.to = std::min(period.to, sighting_after(period.from));
        period.from = period.from == first || period.from <= history_.span().from ? Instant() : period.from;
        corrections_.emplace_back(period, std::move(nodes));
      }
    }
    return {corrected_changes(), std::move(unknown_)};
  }

 private:
  Instant sighting_after(Instant time) const {
    const auto found = sightings_.upper_bound(time);
    return found == sightings_.end() ? never : *found;
  }

  const NodeSizes& stated_at(Instant time) {
    if (next_stated_ > 0 && stated_[next_stated_ - 1].time > time) {
      stated_nodes_ = {};
      next_stated_ = 0;
    }
    for (; next_stated_ < stated_.size() && stated_[next_stated_].time <= time; ++next_stated_) {
      stated_nodes_.follow(stated_[next_stated_].event);
    }
    return stated_nodes_.agents();
  }

  NodeSizes nodes_during(const Registration& registration, bool is_last) {
    const Period& period = registration.period;
    const Instant sighting = sighting_after(period.from);
    NodeSizes sizes = stated_at(period.from);
    NodeSizes nearest = stated_at(sighting == never ? period.from : sighting);
    if (sighting < period.to) {
      return nearest;
    }
    if (registration.total.empty()) {
      if (!is_last || sighting != never) {
        unknown_.push_back({UnknownAmount::Of::capacity, {}, period});
      }
      return sizes;
    }
    if (kinds_that_differ(total_of(sizes), registration.total).empty() && registration.nodes.empty()) {
      return sizes;
    }
    sizes.merge(nearest);
    const NodeSizes nodes = registration.nodes.empty() ? by_jobs(registration, sizes) : by_list(registration, sizes);
    for (const Kind& kind : kinds_that_differ(total_of(nodes), registration.total)) {
      unknown_.push_back({UnknownAmount::Of::capacity, kind == Kind::cpus() ? Kind() : kind, period});
    }
    return nodes;
  }

  NodeSizes with_sizes(const std::vector<AgentId>& names, const NodeSizes& sizes, const Registration& registration) {
    NodeSizes nodes;
    std::vector<AgentId> unsized;
    for (const AgentId& name : names) {
      if (sizes.contains(name)) {
        nodes[name] = sizes.at(name);
      } else {
        unsized.push_back(name);
        unstated_.insert(name);
      }
    }
    share_rest(nodes, unsized, registration.total);
    return nodes;
  }

  NodeSizes by_list(const Registration& registration, const NodeSizes& sizes) {
    const std::vector<std::string> names = slurm::expand_hosts(registration.nodes);
    return with_sizes({names.begin(), names.end()}, sizes, registration);
  }

  // The nodes that had jobs, and then, while the total has room, those whose first jobs came soonest.
  NodeSizes by_jobs(const Registration& registration, const NodeSizes& sizes) {
    const std::map<AgentId, NamedNode> busy = nodes_named_by_jobs(history_, registration.period);
    std::vector<AgentId> names;
    Amount room = registration.total[Kind::cpus()];
    bool has_unsized = false;
    for (const auto& [name, node] : busy) {
      names.push_back(name);
      has_unsized |= !sizes.contains(name);
      room -= sizes.contains(name) ? sizes.at(name)[Kind::cpus()] : Amount();
    }
    std::multimap<Instant, AgentId> idle;
    for (const auto& [name, size] : sizes) {
      const Instant first_job = named().contains(name) ? named().at(name).starts.from : never;
      // What a retired node had is not known, so beside one only nodes that had jobs before are sure to be there.
      if (!busy.contains(name) && (!has_unsized || first_job < registration.period.from)) {
        idle.emplace(first_job, name);
      }
    }
    for (const auto& [first_job, name] : idle) {
      if (const Amount cpus = sizes.at(name)[Kind::cpus()]; cpus <= room) {
        names.push_back(name);
        room -= cpus;
      }
    }
    return with_sizes(names, sizes, registration);
  }

  const std::map<AgentId, NamedNode>& named() {
    if (!named_) {
      named_ = nodes_named_by_jobs(history_, {});
    }
    return *named_;
  }

  // A node that no import states is in the partitions whose jobs it ran.
  PolicyDocument with_unstated_nodes(const PolicyDocument& patch) {
    nlohmann::json json = nlohmann::json::parse(patch.json());
    for (const AgentId& node : unstated_) {
      for (const Name& name : named().contains(node) ? named().at(node).partitions : std::set<Name>()) {
        const auto place = nlohmann::json::json_pointer("/slurm/partition") / std::string(name.text()) / "Nodes";
        if (json.contains(place) && json[place].is_string()) {
          json[place] = fmt::format("{},{}", json[place].get<std::string>(), node.text());
        }
      }
    }
    return PolicyDocument::parse(json.dump());
  }

  std::vector<TimedEvent> corrected_changes() {
    std::set<Instant> times;
    std::vector<TimedEvent> changes;
    for (const auto& [time, event] : stated_) {
      if (const auto* const changed = std::get_if<PolicyChanged>(&event)) {
        changes.push_back({time, unstated_.empty() ? *changed
                                                   : PolicyChanged{with_unstated_nodes(changed->patch), changed->actor,
                                                                   changed->reason}});
      } else {
        times.insert(time);
      }
    }
    std::ranges::for_each(corrections_, [&](const auto& each) { times.insert({each.first.from, each.first.to}); });
    times.erase(never);
    NodeSizes present;
    for (const Instant time : times) {
      const auto correction =
          std::ranges::find_if(corrections_, [&](const auto& each) { return each.first.contains(time); });
      change_to(correction == corrections_.end() ? stated_at(time) : correction->second, present, time, changes);
    }
    return normalised(std::move(changes));
  }

  static void change_to(const NodeSizes& nodes, NodeSizes& present, Instant time, std::vector<TimedEvent>& changes) {
    for (const auto& [name, size] : present) {
      if (!nodes.contains(name)) {
        changes.push_back({time, AgentRemoved{name}});
      }
    }
    for (const auto& [name, size] : nodes) {
      if (!present.contains(name) || present.at(name) != size) {
        changes.push_back({time, AgentAdded{name, size}});
      }
    }
    present = nodes;
  }

  const ObservedHistory& history_;
  const std::vector<TimedEvent>& stated_;
  std::set<Instant> sightings_;
  Capacity stated_nodes_;
  std::size_t next_stated_ = 0;
  std::optional<std::map<AgentId, NamedNode>> named_;
  std::set<AgentId> unstated_;
  std::vector<std::pair<Period, NodeSizes>> corrections_;
  std::vector<UnknownAmount> unknown_;
};

}  // namespace

RegisteredCluster registered_cluster(const ObservedHistory& history) {
  RegisteredCluster cluster{history.stated_config_changes()};
  const std::vector<Registration> registrations = history.registrations();
  const auto is_of_node = [](const TimedEvent& timed) { return std::holds_alternative<AgentAdded>(timed.event); };
  if (!registrations.empty() && std::ranges::any_of(cluster.config_changes, is_of_node)) {
    cluster = ClusterCorrection(history, cluster.config_changes).make(registrations);
  }
  for (const ObservedHistory::Import& import : history.imports()) {
    std::ranges::copy_if(import.batch.unknown, std::back_inserter(cluster.unknown), [&](const UnknownAmount& each) {
      return each.of == UnknownAmount::Of::capacity && !import.voided_at;
    });
  }
  return cluster;
}

}  // namespace fairledger
