#pragma once

#include "allocator/constraints.h"
#include "ledger/import/kubernetes/objects/field.h"
#include "ledger/import/kubernetes/objects/objects.h"

// Where a pod may run, in the allocator's words.
namespace fairledger::kubernetes {

// A requirement that no node meets.
constexpr std::string_view no_node = "@none";

NodeConstraints constraints_of(const Field& pod_spec, std::string_view gpu_vendor);
NodeConstraints constraints_of_volume(const Field& volume);
// Of a ResourceFlavor: its labels and its taints, as a node's.
std::string label_words(const Field& labels);
std::string taint_words(const Field& taints);
std::string toleration_words(const Field& tolerations);
// Nothing if they have too many alternatives between them.
std::optional<NodeConstraints> both_of(const NodeConstraints& one, const NodeConstraints& other);
std::vector<Name> volume_claims_of(const Field& pod);
// The first hard constraint that constraints cannot express, in words. Empty if it has none.
std::string_view unmodelled_in(const Field& pod);
std::vector<AntiAffinity> anti_affinities_of(const Field& pod_spec, const NamespaceId& own_space);

// Of any object, with its name.
NodeLabels labels_of(const Field& metadata);
// With these further words. A cordon is left out, since it is the agent's `draining`.
NodeLabels labels_of(const Field& node, const std::vector<std::string>& more, bool with_conditions);

}  // namespace fairledger::kubernetes
