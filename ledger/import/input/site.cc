#include "ledger/import/input/site.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <span>

#include "allocator/error.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger {
namespace {

SitePart part_of(const Site::Place& place) {
  if (place.size() == 1) {
    return SitePart::settings;
  }
  if (place.front() == "node") {
    return SitePart::nodes;
  }
  return place.front() == "qos" ? SitePart::qos : SitePart::partitions;
}

}  // namespace

void Site::state(const Place& place, Stated stated) {
  parts.set(static_cast<std::size_t>(part_of(place)));
  Stated& known = values.try_emplace(place, stated).first->second;
  if (known.file != stated.file && known.value != stated.value && !(known.is_usual && stated.is_usual)) {
    refuse("{} is {} here and {} in {}; keep one of the two files", fmt::join(place, "."), quote(stated.value),
           quote(known.value), known.file);
  }
  known = std::move(stated);
}

void Site::state_node(const AgentAdded& node, const std::string& file) {
  parts.set(static_cast<std::size_t>(SitePart::nodes));
  const auto& [resources, first_file] = nodes.try_emplace(node.agent, node.resources, file).first->second;
  if (resources != node.resources) {
    refuse("node {} has {} here and {} in {}", quote(node.agent), to_text(node.resources), to_text(resources),
           first_file);
  }
  if (std::ssize(nodes) > max_agents) {
    refuse("there are more than {} nodes", max_agents);
  }
}

std::vector<AgentAdded> Site::agents(Notes& notes) const {
  std::map<Kind, Int128> totals;
  std::vector<AgentAdded> agents;
  for (const auto& [id, node] : nodes) {
    agents.push_back({id, kept_for_system.contains(id) ? node.first - kept_for_system.at(id) : node.first});
    std::ranges::for_each(node.first, [&](const Resource& each) { totals[each.kind] += each.amount.thousandths(); });
  }
  for (const auto& [kind, total] : totals) {
    if (total >= Amount::max().thousandths() && kind.text().starts_with("gres/")) {
      std::ranges::for_each(agents, [&, &kind = kind](AgentAdded& agent) { agent.resources.set(kind, {}); });
      notes.push_back(general_note(
          "resource_left_out",
          "The nodes have more than 10^15 {} in all, so audits and replays leave it out. What jobs use of it counts.",
          kind.text()));
    }
  }
  return agents;
}

PolicyDocument Site::document_of(SitePart part) const {
  const auto of_cluster = values.find({"PreemptMode"});
  const std::string mode = of_cluster == values.end() ? "off" : lowercase(of_cluster->second.value);
  nlohmann::json document = nlohmann::json::object();
  for (const auto& [place, stated] : values) {
    const bool is_inherited = place.size() == 3 && place.front() == "partition" && place.back() == "PreemptMode" &&
                              printed_partitions.contains(place[1]) && lowercase(stated.value) == mode;
    if (part_of(place) != part || is_inherited || (stated.is_usual && !place.back().empty())) {
      continue;
    }
    nlohmann::json* table = &document;
    for (const std::string& name : std::span(place).first(place.size() - 1)) {
      table = &*table->emplace(name, nlohmann::json::object()).first;
    }
    if (!place.back().empty()) {
      (*table)[place.back()] = stated.value;
    }
  }
  return PolicyDocument::parse(document.dump());
}

}  // namespace fairledger
