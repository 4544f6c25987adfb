#pragma once

#include <memory>

#include "allocator/books/books.h"
#include "allocator/state.h"

namespace fairledger::internal {

AllocatorState::Task saved(const Task& task);
AllocatorState::OpenOffer saved(const OpenOffer& open);

AllocatorState state_of(const Books& books);

std::unique_ptr<Books> books_from(const AllocatorState& state);

}  // namespace fairledger::internal
