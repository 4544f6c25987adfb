#pragma once

#include "allocator/internal/granting.h"

namespace fairledger::internal {

// A cycle in every mode but `task`: offers out what is free, agent by agent, without reading what jobs need.
void deal_agents(Books& books, Drafts& drafts);

}  // namespace fairledger::internal
