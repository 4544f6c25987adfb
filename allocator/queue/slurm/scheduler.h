#pragma once

#include "allocator/offers/drafts.h"

// Slurm's scheduler. docs/slurm-scheduler.md states its rules.
namespace fairledger::slurm {

// The main pass, and then backfill if it is due. `cycle` gains what it preempts and plans.
void schedule(internal::Books& books, internal::Drafts& drafts, Cycle& cycle);

// When a cycle could next decide otherwise though no event came.
Instant next_deadline(internal::Books& books);

}  // namespace fairledger::slurm
