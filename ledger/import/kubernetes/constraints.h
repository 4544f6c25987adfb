#pragma once

#include "allocator/wishes.h"
#include "ledger/import/kubernetes/field.h"
#include "ledger/import/kubernetes/objects.h"

// Where a pod may run, in the allocator's words.
namespace fairledger::kubernetes {

Wishes wishes_of(const Field& pod_spec, std::string_view gpu_vendor);
// The first hard constraint that wishes cannot express, in words. Empty if it has none.
std::string_view unmodelled_in(const Field& pod_spec);
std::vector<AntiAffinity> anti_affinities_of(const Field& pod_spec, const NamespaceId& own_space);

// Of any object, with its name.
Traits labels_of(const Field& metadata);
// A cordon is left out, since it is the agent's `draining`.
Traits traits_of(const Field& node, std::string_view gpu_vendor, bool with_conditions);

}  // namespace fairledger::kubernetes
