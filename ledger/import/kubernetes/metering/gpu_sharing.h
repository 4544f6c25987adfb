#pragma once

#include "ledger/import/kubernetes/objects/quantities.h"

// Reads the conventions of NVIDIA's time-slicing, KAI and HAMi.
namespace fairledger::kubernetes {

// `request`, with the pod's parts of cards and its claims in the kinds of gpu_names.h.
Resources with_gpu_shares(Resources request, const Field& pod);

// Words for the node's labels: how many cards it has, and how they are shared out.
std::vector<std::string> gpu_labels_of(const Field& node, const Resources& allocatable);

}  // namespace fairledger::kubernetes
