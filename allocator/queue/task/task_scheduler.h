#pragma once

#include "allocator/books/books.h"
#include "allocator/offers/drafts.h"
#include "allocator/trace.h"

namespace fairledger::internal {

// A cycle in `task` mode: the recipient with the lowest share gets exactly its next job or task that fits, again and
// again, around a reservation for the job that has waited longest.
void schedule_tasks(Books& books, Drafts& drafts);

// The same, with each job's grants left among the books' launches, and no offers made.
void launch_tasks(Books& books);

// As Allocator::why_waits(). For a group, the gravest of its members'.
Obstacle obstacle_of(Books& books, Job& job);

}  // namespace fairledger::internal
