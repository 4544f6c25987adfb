#pragma once

#include <optional>
#include "allocator/books/books.h"
#include "allocator/offers/drafts.h"

namespace fairledger::internal {

// How Slurm's and Kueue's schedulers hand out room: an offer for one job on one agent, or with a launcher its tasks.
class Grants {
 public:
  Grants(Books& books, Drafts& drafts, std::optional<Launcher> launcher)
      : books_(books), drafts_(drafts), launcher_(launcher) {}

  bool are_offers() const { return !launcher_; }
  void give(Job& job, Agent& agent, TaskCount tasks, const Resources& given, Stage stage);
  // At the end of the cycle. What was launched stops waiting only now, so that no walk of a queue loses its place.
  void finish();

 private:
  Books& books_;
  Drafts& drafts_;
  std::optional<Launcher> launcher_;
  std::vector<std::pair<Job*, TaskCount>> launched_;
};

// Ends all tasks that the job has with this recipient, and says so in `effects`. The job goes, unless some of it waits.
void drop_tasks_of(Books& books, const Job& job, Recipient& recipient, Effects& effects);

}  // namespace fairledger::internal
