#pragma once

#include "allocator/books/books.h"

namespace fairledger::slurm {

// Slurm's scheduler, for what the books have now and with the usage of `saved`. docs/slurm-scheduler.md has its rules.
std::unique_ptr<internal::Scheduler> make_scheduler(internal::Books& books, const AllocatorState& saved);

}  // namespace fairledger::slurm
