#include "ledger/import/slurm/site_policy.h"

#include <nlohmann/json.hpp>

#include "allocator/site/spelling/values.h"

namespace fairledger {
namespace {

using Json = nlohmann::json;

}  // namespace

namespace slurm {
namespace {

void keep_unstated(Json& association, const Json& before, const std::vector<std::string>& columns) {
  for (const auto& [key, value] : before.items()) {
    if (value.is_object() && association.contains(key)) {
      for (const auto& [name, child] : association[key].items()) {
        keep_unstated(child, value.value(name, Json::object()), columns);
      }
    } else if (!value.is_object() && std::ranges::count(columns, key) == 0) {
      association[key] = value;
    }
  }
}

PolicyDocument with_table(const PolicyDocument& policy, SitePart part, const Json& table) {
  return policy.patched(patch_between(part_in(policy, part), table));
}

PolicyDocument with_slurm_patch(const PolicyDocument& policy, const Json& patch) {
  return patch.empty() ? policy : policy.patched(PolicyDocument::parse(Json{{"slurm", patch}}.dump()));
}

}  // namespace

Json part_in(const PolicyDocument& policy, SitePart part) {
  constexpr std::array<const char*, 5> table_of_part{"node", "account", "", "partition", "qos"};
  const std::string table = table_of_part.at(static_cast<std::size_t>(part));
  const Json all = Json::parse(policy.json()).value("slurm", Json::object());
  Json found = Json::object();
  for (const auto& [key, value] : all.items()) {
    if (table.empty() ? !value.is_object() : key == table) {
      found[key] = value;
    }
  }
  return found;
}

PolicyDocument patch_between(const Json& before, const Json& after) {
  const auto whole = [](const Json& table) {
    const PolicyDocument policy = PolicyDocument::parse(Json{{"slurm", table}}.dump());
    return table.contains("account") ? policy.patched(roles_from(PolicyDocument::parse(table["account"].dump())))
                                     : policy;
  };
  return whole(before).patch_to(whole(after));
}

Json accounts_part(const Accounts& accounts, const Json& before) {
  Json table{{"account", Json::parse(accounts.associations.json())}};
  keep_unstated(table, before, accounts.columns);
  return table;
}

}  // namespace slurm

PolicyDocument with_site(PolicyDocument policy, const Site& site) {
  if (!site.kueue.empty()) {
    return with_entries(policy, with_fair_sharing(site.kueue, site.shows_fair_sharing, entries_in(policy)))
        .patched(kueue_scheduler_patch());
  }
  for (const SitePart part : {SitePart::settings, SitePart::partitions, SitePart::qos, SitePart::nodes}) {
    if (!site.has(part)) {
      continue;
    }
    Json table = Json::parse(site.document_of(part).json());
    if (part == SitePart::partitions) {  // one that is unknown would take jobs on all nodes
      const Json before = slurm::part_in(policy, part).value("partition", Json::object());
      for (const auto& [name, settings] : before.items()) {
        table["partition"].emplace(name, Json{{"State", "inactive"}, {"PriorityJobFactor", "0"}});
      }
    }
    policy = slurm::with_table(policy, part, table);
  }
  if (site.accounts) {
    const Json before = slurm::part_in(policy, SitePart::accounts);
    policy = slurm::with_table(policy, SitePart::accounts, slurm::accounts_part(*site.accounts, before));
  }
  if (!site.has(SitePart::partitions)) {
    policy = with_partition_nodes(policy, site.partition_nodes);
  }
  return site.has(SitePart::settings) ? policy.patched(slurm_scheduler_patch()) : policy;
}

PolicyDocument slurm_scheduler_patch() { return PolicyDocument::parse(R"({"queue": {"scheduler": "slurm"}})"); }

PolicyDocument with_partition_nodes(const PolicyDocument& policy, const PartitionNodes& partitions) {
  Json patch;
  for (const auto& [name, nodes] : partitions) {
    patch["partition"][name]["Nodes"] = nodes.empty() ? Json() : Json(slurm::compress_hosts(nodes));
  }
  return slurm::with_slurm_patch(policy, patch);
}

PartitionNodes partition_nodes_in(const PolicyDocument& policy) {
  PartitionNodes partitions;
  const Json tables = slurm::part_in(policy, SitePart::partitions).value("partition", Json::object());
  for (const auto& [name, settings] : tables.items()) {
    if (settings.contains("Nodes") && settings["Nodes"].is_string()) {
      partitions[name] = slurm::expand_hosts(settings["Nodes"].get<std::string>());
    }
  }
  return partitions;
}

PolicyDocument without_foreign_nodes(const PolicyDocument& policy, const std::set<AgentId>& nodes) {
  const Json stated = slurm::part_in(policy, SitePart::nodes).value("node", Json::object());
  const bool has_any =
      std::ranges::any_of(nodes, [&](const AgentId& id) { return stated.contains(std::string(id.text())); });
  return stated.empty() || has_any ? policy : slurm::with_slurm_patch(policy, {{"node", nullptr}});
}

PolicyDocument with_copied_nodes(const PolicyDocument& policy, const std::multimap<AgentId, AgentId>& copies) {
  PartitionNodes partitions = partition_nodes_in(policy);
  const Json nodes = slurm::part_in(policy, SitePart::nodes).value("node", Json::object());
  Json patch;
  for (const auto& [original, copy] : copies) {
    for (auto& [name, members] : partitions) {
      if (std::ranges::count(members, original.text()) != 0) {
        members.emplace_back(copy.text());
      }
    }
    if (const auto settings = nodes.find(std::string(original.text())); settings != nodes.end()) {
      patch["node"][std::string(copy.text())] = *settings;
    }
  }
  return slurm::with_slurm_patch(with_partition_nodes(policy, partitions), patch);
}

}  // namespace fairledger
