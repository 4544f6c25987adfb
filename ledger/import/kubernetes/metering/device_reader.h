#pragma once

#include "ledger/import/kubernetes/objects/field.h"
#include "ledger/import/kubernetes/objects/objects.h"

// The objects of dynamic resource allocation, from v1beta1 on.
namespace fairledger::kubernetes {

DeviceClaim read_claim(const Field& object);
DeviceSlice read_slice(const Field& object);

}  // namespace fairledger::kubernetes
