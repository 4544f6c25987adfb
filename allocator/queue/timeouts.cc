#include "allocator/queue/timeouts.h"

#include "allocator/queue/task_fit.h"

namespace fairledger::internal {
namespace {

// Timeouts spare what the oldest waiting gang keeps. A gang that can never start is skipped, or it would stop every
// younger one from collecting its agents. This is the only use of a job's declared size outside task mode.
const Recipient* owner_of_oldest_gang(Books& books) {
  for (const auto& [place, job] : books.unstarted) {
    if (job->declared.gang && job->recipient->wants_offers && can_ever_start(books, *job)) {
      return job->recipient;
    }
  }
  return nullptr;
}

// Visits the offers that can time out, oldest first, with the time at which each does, while `visit` returns true.
template <class Visit>
void for_each_deadline(Books& books, Visit visit) {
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

Instant next_timeout(Books& books) {
  Instant next = never;
  for_each_deadline(books, [&](const OpenOffer& /*offer*/, Instant deadline) {
    next = deadline;
    return false;
  });
  return next;
}

}  // namespace fairledger::internal
