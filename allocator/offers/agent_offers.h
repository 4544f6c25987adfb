#pragma once

#include "allocator/offers/drafts.h"

namespace fairledger::internal {

// A cycle in every mode but `task`: offers out what is free, agent by agent, without reading what jobs need.
void offer_agents(Books& books, Drafts& drafts);

}  // namespace fairledger::internal
