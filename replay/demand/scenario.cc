#include "replay/demand/scenario.h"

#include <algorithm>

#include "allocator/resource_text.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/history/gpu_type.h"
#include "ledger/import/settings/settings.h"

namespace fairledger {
namespace {

bool is_policy_event(const TimedEvent& timed) { return std::holds_alternative<PolicyChanged>(timed.event); }

bool ever_has(const std::vector<TimedEvent>& config_changes, std::string_view setting) {
  return std::ranges::any_of(config_changes, [&](const TimedEvent& timed) {
    const auto* const changed = std::get_if<PolicyChanged>(&timed.event);
    return changed != nullptr && lowercase(changed->patch.json()).find(setting) != std::string::npos;
  });
}

// Null unless the event is about an agent.
AgentId* agent_in(Event& event) {
  return std::visit(
      Overloaded{[](AgentAdded& added) { return &added.agent; }, [](AgentUpdated& updated) { return &updated.agent; },
                 [](AgentRemoved& removed) { return &removed.agent; },
                 [](auto& /*other*/) -> AgentId* { return nullptr; }},
      event);
}

bool only_drains(const Event& event) {
  const auto* const updated = std::get_if<AgentUpdated>(&event);
  return updated != nullptr && !updated->resources && !updated->labels;
}

// The next name of its kind that is not taken: c09 after c01 to c08.
AgentId further_name(const AgentId& like, const std::set<AgentId>& taken, std::uint64_t& number) {
  const std::string_view name = like.text();
  const std::size_t digits_from = name.find_last_not_of("0123456789") + 1;
  for (;;) {
    AgentId id(fmt::format("{}{:0{}}", name.substr(0, digits_from), ++number, name.size() - digits_from));
    if (!taken.contains(id) && (id > like || id.text().size() > name.size())) {
      return id;
    }
  }
}

// The scenario's nodes, and what it does to the recorded events about them.
class NodeChanges {
 public:
  NodeChanges(std::vector<TimedEvent> recorded, const Scenario& scenario)
      : scenario_(scenario), cluster_(scenario.cluster) {
    if (scenario.site != nullptr) {
      Notes notes;
      cluster_ = scenario.site->agents(notes);
    }
    std::ranges::transform(cluster_, std::inserter(names_, names_.end()), &AgentAdded::agent);
    for (TimedEvent& timed : recorded) {
      if (const AgentId* const id = agent_in(timed.event); id != nullptr && cluster_.empty()) {
        names_.insert(*id);
      }
    }
    std::ranges::for_each(scenario.removed_nodes, [&](const AgentId& id) { check_known("--remove-nodes", id); });
    for (const auto& [count, like] : scenario.added_nodes) {
      check_known("--add-nodes", like);
      std::uint64_t number = 0;
      for (std::int64_t made = 0; made < count; ++made) {
        names_.insert(copies_.emplace(like, further_name(like, names_, number))->second);
      }
    }
  }

  void add_cluster(Instant start, std::vector<TimedEvent>& events) const {
    std::ranges::for_each(cluster_, [&](const AgentAdded& agent) { add_with_copies({start, agent}, events); });
  }

  // A node of another cluster still has the outages of its namesake.
  void add_recorded(TimedEvent timed, std::vector<TimedEvent>& events) const {
    const AgentId* const id = agent_in(timed.event);
    if (id == nullptr) {
      events.push_back(std::move(timed));
    } else if (cluster_.empty() || (only_drains(timed.event) && names_.contains(*id))) {
      add_with_copies(std::move(timed), events);
    }
  }

  PolicyDocument with_partitions(PolicyDocument policy) const {
    if (!scenario_.cluster.empty()) {
      PartitionNodes partitions = scenario_.partitions;
      for (const auto& [name, nodes] : partition_nodes_in(policy)) {
        if (std::ranges::none_of(nodes, [&](const std::string& node) { return names_.contains(AgentId(node)); })) {
          partitions.try_emplace(name);
        }
      }
      policy = policy.json().find("\"slurm\"") == std::string::npos ? policy : with_partition_nodes(policy, partitions);
      policy = without_foreign_nodes(policy, names_);
    }
    return copies_.empty() ? policy : with_copied_nodes(policy, copies_);
  }

 private:
  void check_known(std::string_view flag, const AgentId& id) const {
    if (!names_.contains(id)) {
      std::vector<std::string> all;
      std::ranges::transform(names_, std::back_inserter(all),
                             [](const AgentId& name) { return std::string(name.text()); });
      refuse("{}: there is no node {}; there are {}", flag, quote(id), quote(slurm::compress_hosts(all)));
    }
  }

  void add_with_copies(TimedEvent timed, std::vector<TimedEvent>& events) const {
    AgentId& id = *agent_in(timed.event);
    const auto [first, last] = copies_.equal_range(id);
    if (!scenario_.removed_nodes.contains(id)) {
      events.push_back(timed);
    }
    for (auto copy = first; copy != last && !only_drains(timed.event); ++copy) {
      id = copy->second;
      events.push_back(timed);
    }
  }

  const Scenario& scenario_;
  std::vector<AgentAdded> cluster_;
  std::set<AgentId> names_;
  std::multimap<AgentId, AgentId> copies_;
};

// A site's tables arrive in several patches, and a change to them makes sense only over all.
std::vector<TimedEvent> with_joined_patches(const std::vector<TimedEvent>& recorded) {
  std::vector<TimedEvent> joined;
  PolicyDocument before;
  PolicyDocument after;
  std::optional<std::size_t> last;
  for (const TimedEvent& timed : recorded) {
    if (!is_policy_event(timed)) {
      joined.push_back(timed);
      continue;
    }
    if (!last || joined[*last].time != timed.time) {
      before = after;
      last = joined.size();
      joined.push_back(timed);
    }
    after = after.patched(std::get<PolicyChanged>(timed.event).patch);
    std::get<PolicyChanged>(joined[*last].event).patch = before.patch_to(after);
  }
  return joined;
}

}  // namespace

bool Scenario::changes_nodes() const {
  return !cluster.empty() || (site != nullptr && !site->nodes.empty()) || !added_nodes.empty() ||
         !removed_nodes.empty();
}

std::vector<std::string> Scenario::changes() const {
  std::vector<std::string> words;
  if (site != nullptr) {
    words.push_back(fmt::format("the site in {}", site_name));
  }
  for (const PolicyDocument& patch : overrides) {
    std::ranges::move(patch.settings(), std::back_inserter(words));
  }
  if (!cluster.empty()) {
    Resources total;
    std::ranges::for_each(cluster, [&](const AgentAdded& agent) { total += agent.resources.by_name(); });
    words.push_back(fmt::format("a cluster of {} nodes with {} in all", cluster.size(), to_text(total)));
  }
  for (const auto& [count, like] : added_nodes) {
    words.push_back(fmt::format("{} more like node {}", count, like.text()));
  }
  if (!removed_nodes.empty()) {
    std::vector<std::string> names;
    std::ranges::transform(removed_nodes, std::back_inserter(names),
                           [](const AgentId& id) { return std::string(id.text()); });
    words.push_back(fmt::format("nodes {} removed", slurm::compress_hosts(names)));
  }
  std::ranges::for_each(routes, [&](const Route& route) { words.push_back("the route " + route.text); });
  std::ranges::for_each(growths, [&](const Growth& growth) { words.push_back("a demand of " + growth.text); });
  if (!right_sizing.empty()) {
    words.push_back(right_sizing.text());
  }
  if (split_gangs) {
    words.emplace_back("gangs are split");
  }
  return words;
}

PolicyOverlay::PolicyOverlay(const std::vector<PolicyDocument>& overrides) {
  if (!overrides.empty()) {
    change_ = [overrides](const PolicyDocument& policy) { return with_settings(policy, overrides); };
  }
}

PolicyChanged PolicyOverlay::instead_of(const PolicyChanged& recorded) {
  if (!change_) {
    return recorded;
  }
  recorded_.follow(recorded);
  const PolicyDocument next = change_(recorded_.policy());
  const PolicyDocument patch = in_force_.patch_to(next);
  in_force_ = next;
  return {patch, recorded.actor, recorded.reason};
}

bool uses_slurms_scheduler(const std::vector<TimedEvent>& config_changes) {
  return ever_has(config_changes, R"("scheduler":"slurm")");
}
bool uses_kueue(const std::vector<TimedEvent>& config_changes) {
  return ever_has(config_changes, R"("scheduler":"kueue")");
}

std::set<Kind> limited_gpu_types(const std::vector<Scenario>& scenarios) {
  std::set<Kind> types;
  for (const Scenario& scenario : scenarios) {
    std::ranges::for_each(scenario.overrides,
                          [&](const PolicyDocument& patch) { add_limited_gpu_types(patch, types); });
  }
  return types;
}

std::vector<TimedEvent> config_changes_under(const std::vector<TimedEvent>& recorded, const Scenario& scenario) {
  const auto is_of_slurm = [](const TimedEvent& timed) {
    return is_policy_event(timed) &&
           std::get<PolicyChanged>(timed.event).patch.json().find("\"slurm\"") != std::string::npos;
  };
  const bool has_site = std::ranges::any_of(recorded, is_of_slurm);
  const bool changes_policy =
      !scenario.overrides.empty() || scenario.site != nullptr || (has_site && scenario.changes_nodes());
  const NodeChanges nodes(recorded, scenario);
  const auto change = [&](const PolicyDocument& policy) {
    return nodes.with_partitions(
        with_settings(scenario.site == nullptr ? policy : with_site(policy, *scenario.site), scenario.overrides));
  };
  PolicyOverlay overlay(changes_policy ? PolicyOverlay::Change(change) : PolicyOverlay::Change());
  const Instant start = recorded.empty() ? Instant() : recorded.front().time;
  std::vector<TimedEvent> events;
  // Overrides may make sense only with what the record sets at its start, such as a lower min_chunk.
  const auto first_policy = std::ranges::find_if(recorded, is_policy_event);
  if (changes_policy && (first_policy == recorded.end() || first_policy->time != start)) {
    events.push_back({start, overlay.instead_of({})});
  }
  nodes.add_cluster(start, events);
  for (TimedEvent& timed : has_site ? with_joined_patches(recorded) : std::vector(recorded)) {
    if (is_policy_event(timed)) {
      events.push_back({timed.time, overlay.instead_of(std::get<PolicyChanged>(timed.event))});
    } else {
      nodes.add_recorded(std::move(timed), events);
    }
  }
  return events;
}

}  // namespace fairledger
