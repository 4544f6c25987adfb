#pragma once

#include "allocator/offers/drafts.h"

namespace fairledger::internal {

// A cycle in `task` mode: the recipient with the lowest share gets exactly its next job or task that fits, again and
// again, around a reservation for the job that has waited longest.
void schedule_tasks(Books& books, Drafts& drafts);

}  // namespace fairledger::internal
