#include "ledger/history/gpu_type.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger {
namespace {

// `add_types` gets a node's resources, and its labels if it has any.
std::vector<TimedEvent> with_more_resources(
    std::vector<TimedEvent> changes,
    const std::function<void(Resources&, const std::optional<NodeLabels>&)>& add_types) {
  struct Node {
    Resources stated;
    std::optional<NodeLabels> labels;
  };
  std::map<AgentId, Node> nodes;
  const auto typed = [&](const Node& node) {
    Resources resources = node.stated;
    if (std::ranges::none_of(resources, is_gpu_type, &Resource::kind)) {
      add_types(resources, node.labels);
    }
    return resources;
  };
  for (TimedEvent& timed : changes) {
    if (auto* const added = std::get_if<AgentAdded>(&timed.event)) {
      added->resources = typed(nodes[added->agent] = {added->resources});
    } else if (auto* const updated = std::get_if<AgentUpdated>(&timed.event);
               updated != nullptr && nodes.contains(updated->agent) && (updated->resources || updated->labels)) {
      Node& node = nodes.at(updated->agent);
      node = {updated->resources.value_or(node.stated), updated->labels ? updated->labels : node.labels};
      updated->resources = typed(node);
    }
  }
  return changes;
}

}  // namespace

Amount amount_in(const NodeLabels& labels, std::string_view label) {
  constexpr Int128 most = 1'000'000'000'000'000;  // a time in seconds must fit
  const Int128 count = parse_decimal(labels.label(label).value_or(""), Amount::decimals).value_or(0);
  return Amount::thousandths(static_cast<std::int64_t>(std::clamp<Int128>(count, 0, most)));
}

Resources devices_in(const NodeLabels& labels) {
  const std::optional<std::string_view> devices = labels.label(devices_label);
  return devices ? parse_resources(*devices) : Resources();
}

// A device plugin and a driver of claims may both offer the same cards.
Resources in_cards(Resources allocatable, const NodeLabels& labels) {
  if (labels.label(cards_label)) {
    allocatable.set(Kind::gpus(), amount_in(labels, cards_label));
    allocatable.set(Kind(shared_gpus), Amount());
  }
  return max(std::move(allocatable), devices_in(labels));
}

std::optional<Kind> gpu_type_in(const NodeLabels& labels) {
  constexpr std::string_view sliced = "-SHARED";
  for (const std::string_view key : {{"nvidia.com/gpu.product"}, {"amd.com/gpu.product-name"}, device_type_label}) {
    if (const std::string_view product = labels.label(key).value_or(""); !product.empty()) {
      return Kind(
          fmt::format("gpus/{}", product.substr(0, product.size() - (product.ends_with(sliced) ? sliced.size() : 0))));
    }
  }
  return std::nullopt;
}

std::vector<TimedEvent> with_gpu_types(std::vector<TimedEvent> config_changes) {
  return with_more_resources(std::move(config_changes),
                             [](Resources& resources, const std::optional<NodeLabels>& labels) {
                               resources = in_cards(resources, labels.value_or(NodeLabels()));
                               if (const std::optional<Kind> type = labels ? gpu_type_in(*labels) : std::nullopt) {
                                 resources.add(*type, resources[Kind::gpus()]);
                               }
                             });
}

std::vector<TimedEvent> with_gpu_types(std::vector<TimedEvent> config_changes, const std::set<Kind>& types) {
  if (types.empty()) {
    return config_changes;
  }
  return with_more_resources(
      std::move(config_changes), [&](Resources& resources, const std::optional<NodeLabels>& labels) {
        for (const Kind& type : types) {
          resources.add(type, !labels || gpu_type_in(*labels) == type ? resources[Kind::gpus()] : Amount());
        }
      });
}

void add_limited_gpu_types(const PolicyDocument& patch, std::set<Kind>& types) {
  if (patch.json().find("gpus/") == std::string::npos) {
    return;
  }
  for (const nlohmann::json& role : nlohmann::json::parse(patch.json()).value("roles", nlohmann::json())) {
    if (role.contains("limit") && role["limit"].is_string()) {
      for (const auto& [kind, amount] : parse_ceiling(role["limit"].get<std::string>())) {
        types.insert(kind);
      }
    }
  }
  std::erase_if(types, std::not_fn(is_gpu_type));
}

// A profile names its compute slices and its memory. A card has seven slices, but the A30 and the RTX PRO 6000 four.
std::optional<Fraction> part_of_card(const Kind& resource) {
  const std::string name = lowercase(resource.text());
  const std::size_t mark = name.rfind("g.");
  if ((!is_gpu_type(resource) && !name.starts_with("nvidia.com/mig-")) || mark == std::string::npos) {
    return std::nullopt;
  }
  const int slices = name[mark - 1] - '0';
  int gigabytes = 0;
  const auto [unit, error] = std::from_chars(name.data() + mark + 2, name.data() + name.size(), gigabytes);
  if (slices < 1 || slices > 7 || error != std::errc() || !std::string_view(unit).starts_with("gb")) {
    return std::nullopt;
  }
  const bool has_four =
      gigabytes == 6 * slices || (gigabytes == 24 * slices && slices % 2 == 0) || name.find("rtx") != std::string::npos;
  return Fraction{slices, has_four ? 4 : 7};
}

}  // namespace fairledger
