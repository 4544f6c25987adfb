#pragma once

#include "allocator/books/books.h"

namespace fairledger::internal {

// Ordering: which waiting job is tried next. The caller decides whether it starts.

// Visits the unstarted jobs that have waited `offers.reserve_after_s`, oldest first, while `visit` returns true.
template <class Visit>
void for_each_overdue_job(Books& books, Visit visit) {
  for (const auto& [place, job] : books.unstarted) {
    const bool is_overdue = place.submitted + books.policy.offers.reserve_after <= books.now;
    if (!is_overdue || !visit(*job)) {
      return;
    }
  }
}

// The lowest weighted dominant share goes first, and within one recipient the oldest job. It lasts for one stage, in
// which room only shrinks, so a job or an agent that has failed once is not tried again.
class ShareOrder {
 public:
  explicit ShareOrder(Books& books) : books_(books) {
    books.tree.begin_stage();
    pass_ = books.tree.begin_turn();
  }

  // Offers the turn to each leaf until `serve` returns true. False if none did.
  template <class Serve>
  bool serve_next(Serve serve) {
    using enum ShareTree::Step;
    books_.tree.sort(books_.cluster.size());
    return books_.tree.walk([&](ShareLeaf& leaf) { return serve(leaf) ? stop : retire; });
  }

  // The recipient's oldest job for which `fits(job, first_agent)` holds, or null. `fits` may move `first_agent` past
  // the agents that have no room for the job.
  template <class Fits>
  Job* oldest_that(Recipient& recipient, Fits fits) const {
    auto next = recipient.waiting.begin();
    if (recipient.search_pass == pass_) {
      next = recipient.waiting.lower_bound(recipient.search_from);
    } else {
      recipient.search_pass = pass_;
      recipient.search_agent = 0;
    }
    for (; next != recipient.waiting.end(); ++next) {
      if (fits(*next->second, recipient.search_agent)) {
        recipient.search_from = next->first;
        return next->second;
      }
      recipient.search_agent = 0;
    }
    recipient.search_from = {never};
    return nullptr;
  }

 private:
  Books& books_;
  std::uint64_t pass_ = 0;
};

}  // namespace fairledger::internal
