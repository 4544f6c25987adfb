#pragma once

#include <memory>

#include "allocator/books/books.h"
#include "allocator/state.h"

namespace fairledger::internal {

AllocatorState::Task saved(const Task& task);
AllocatorState::OpenOffer saved(const OpenOffer& open);

AllocatorState state_of(const Books& books);

// They have no scheduler yet.
std::unique_ptr<Books> books_from(const AllocatorState& state);

// As much of the books as decides whether these events are refused, one after the other.
AllocatorState excerpt_of(const Books& books, const std::vector<Event>& events);

}  // namespace fairledger::internal
