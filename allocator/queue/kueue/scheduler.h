#pragma once

#include <memory>
#include "allocator/books/books.h"
#include "allocator/state.h"

namespace fairledger::kueue {

// Kueue's scheduler, for what the books have now and with the admissions of `saved`. docs/kueue-scheduler.md has its
// rules.
std::unique_ptr<internal::Scheduler> make_scheduler(internal::Books& books, const AllocatorState& saved);

}  // namespace fairledger::kueue
