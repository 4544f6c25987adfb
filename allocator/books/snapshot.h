#pragma once

#include <memory>

#include "allocator/books/books.h"
#include "allocator/state.h"

namespace fairledger::internal {

AllocatorState state_of(const Books& books);

std::unique_ptr<Books> books_from(const AllocatorState& state);

}  // namespace fairledger::internal
