#pragma once

#include "allocator/policy.h"

namespace fairledger::internal {

// Refuses keys that make sense alone but contradict each other.
void check_consistency(const Policy& policy);

}  // namespace fairledger::internal
