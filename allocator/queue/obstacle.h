#pragma once

#include "allocator/books/books.h"
#include "allocator/trace.h"

namespace fairledger::internal {

// As Allocator::why_waits(). For a group, the gravest of its members'.
Obstacle obstacle_of(Books& books, Job& job);

}  // namespace fairledger::internal
