#pragma once

#include "ledger/import/kubernetes/objects/field.h"
#include "ledger/records/pod_owner.h"

namespace fairledger::kubernetes {

constexpr std::string_view kueue_prefix = "kueue.x-k8s.io/";
constexpr std::string_view our_gang_label = "pod-group.scheduling.sigs.k8s.io/name";

PodOwner owner_of(const Field& pod);

}  // namespace fairledger::kubernetes
