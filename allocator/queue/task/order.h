#pragma once

#include "allocator/books/books.h"

namespace fairledger::internal {

// Ordering: which waiting job is tried next. The caller decides whether it starts.

using Trial = IndexedQueue::Trial;

// Visits the unstarted jobs that have waited `offers.reserve_after_s` and that `deserves` a reservation, oldest first,
// while `visit` returns true.
template <class Deserves, class Visit>
void for_each_overdue_job(Books& books, Deserves deserves, Visit visit) {
  const auto is_overdue = [&](const Job& job) {
    return job.place.submitted + books.policy.offers.reserve_after <= books.now;
  };
  const auto ends_search = [&](Job& job) {
    if (!is_overdue(job) || deserves(job)) {
      return Trial::passes;
    }
    return job.offered > 0 || books.pods.group_of(job) != nullptr ? Trial::fails_alone : Trial::fails;
  };
  IndexedQueue::Search search;
  while (Job* const job = books.unstarted.oldest_that(
             search, [] { return Duration::min(); }, ends_search)) {
    if (!is_overdue(*job) || !visit(*job)) {
      return;
    }
    search = {.from = job->place.next(), .resumes = true};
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

  // The recipient's oldest job that passes `test(job, first_agent)`, or null. That may move `first_agent` past the
  // agents that have no room for the job.
  template <class Test>
  Job* oldest_that(Recipient& recipient, IndexedQueue::Search search, absl::FunctionRef<Duration()> horizon,
                   Test test) const {
    search.resumes = std::exchange(recipient.search_pass, pass_) == pass_;
    search.from = search.resumes ? recipient.search_from : QueuePlace();
    recipient.search_agent = search.resumes ? recipient.search_agent : 0;
    Job* const job = recipient.waiting.oldest_that(search, horizon, [&](Job& next) {
      const Trial trial = test(next, recipient.search_agent);
      recipient.search_agent = trial == Trial::passes ? recipient.search_agent : 0;
      return trial;
    });
    recipient.search_from = job == nullptr ? QueuePlace{never} : job->place;
    return job;
  }

  // Whether none of its jobs is tried again in this stage.
  bool is_done_with(const Recipient& recipient) const {
    return !recipient.wants_offers || (recipient.search_pass == pass_ && recipient.search_from.submitted == never);
  }

 private:
  Books& books_;
  std::uint64_t pass_ = 0;
};

}  // namespace fairledger::internal
