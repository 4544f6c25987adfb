#pragma once

#include "ledger/import/kubernetes/objects/field.h"
#include "ledger/import/kubernetes/payers.h"

// Kueue's objects, in v1beta1 and v1beta2.
namespace fairledger::kubernetes {

// Of a pod template it keeps only the requests, the constraints and the words for the payer.
Workload read_workload(const Field& object, const Payers& payers);
// Nothing if the object is none of those that make up Kueue's policy.
std::optional<QueueSettings> read_queue_settings(std::string_view kind, const Field& object);

}  // namespace fairledger::kubernetes
