#pragma once

#include "allocator/books/books.h"
#include "allocator/state.h"

namespace fairledger::internal {

// As much of the books as decides whether these events are refused, one after the other.
AllocatorState excerpt_of(const Books& books, const std::vector<Event>& events);

}  // namespace fairledger::internal
