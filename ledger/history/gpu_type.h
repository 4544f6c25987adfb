#pragma once

#include <set>

#include "allocator/event.h"

namespace fairledger {

// Labels that a node of Kubernetes's is given when it is read.
constexpr std::string_view cards_label = "@cards";           // behind what its device plugin offers
constexpr std::string_view devices_label = "@devices";       // that can be claimed, as in "gpus:8"
constexpr std::string_view device_type_label = "@gpu-type";  // of those
// NVIDIA's name for the replicas of a time-sliced card, where they have one of their own.
constexpr std::string_view shared_gpus = "nvidia.com/gpu.shared";

// Zero, or none, unless the label says otherwise.
Amount amount_in(const NodeLabels& labels, std::string_view label);
Resources devices_in(const NodeLabels& labels);
// What a node has, with `gpus` in physical cards.
Resources in_cards(Resources allocatable, const NodeLabels& labels);

// "gpus/PRODUCT", by the label that the maker's software puts on a node.
std::optional<Kind> gpu_type_in(const NodeLabels& labels);

// The nodes have their GPUs in cards, and also under the type that their labels name.
std::vector<TimedEvent> with_gpu_types(std::vector<TimedEvent> config_changes);
// The same for these types alone. A node of which no type is known may have any of them.
std::vector<TimedEvent> with_gpu_types(std::vector<TimedEvent> config_changes, const std::set<Kind>& types);

// Adds those that a role's limit names.
void add_limited_gpu_types(const PolicyDocument& patch, std::set<Kind>& types);

// The part of a card that a slice of NVIDIA's MIG is, if this is a resource such as "gpus/a100_1g.10gb".
std::optional<Fraction> part_of_card(const Kind& resource);

}  // namespace fairledger
