#pragma once

#include "allocator/books/books.h"

// `offers.timeout_s`, which spares what is kept for the oldest waiting gang.
namespace fairledger::internal {

void take_back_overdue_offers(Books& books, Effects& effects);

// When the next offer falls due, or `never`.
Instant next_timeout(Books& books);

}  // namespace fairledger::internal
