#include "allocator/internal/timeouts.h"

namespace fairledger::internal {
namespace {

const Recipient* owner_of_oldest_gang(const Books& books) {
  for (const auto& [place, job] : books.unstarted) {
    if (job->declared.gang && job->recipient->wants_offers) {
      return job->recipient;
    }
  }
  return nullptr;
}

// Visits the offers that can time out, oldest first, with the time at which each does, while `visit` returns true.
template <class Visit>
void for_each_deadline(const Books& books, Visit visit) {
  const std::optional<Duration>& timeout = books.policy.offers.timeout;
  if (!timeout || books.offers.empty()) {
    return;
  }
  const Recipient* const spared = owner_of_oldest_gang(books);
  for (const auto& [id, offer] : books.offers) {
    const bool is_spared = offer->kept && offer->recipients.front() == spared;
    if (!is_spared && !visit(*offer, offer->made + *timeout)) {
      return;
    }
  }
}

}  // namespace

void take_back_overdue_offers(Books& books, Effects& effects) {
  std::vector<OpenOffer*> overdue;
  for_each_deadline(books, [&](OpenOffer& offer, Instant deadline) {
    if (deadline <= books.now) {
      overdue.push_back(&offer);
    }
    return deadline <= books.now;
  });
  for (OpenOffer* offer : overdue) {
    books.rescind(*offer, Rescission::Reason::timeout, effects);
  }
}

Instant next_timeout(const Books& books) {
  Instant next = never;
  for_each_deadline(books, [&](const OpenOffer& /*offer*/, Instant deadline) {
    next = deadline;
    return false;
  });
  return next;
}

}  // namespace fairledger::internal
