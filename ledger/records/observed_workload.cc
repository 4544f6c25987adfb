#include "ledger/records/observed_workload.h"

#include <algorithm>
#include "allocator/error.h"
#include "allocator/event.h"
#include "ledger/records/observed_job.h"

namespace fairledger {

void ObservedWorkload::check() const {
  if (attempts.empty() || sets.empty() ||
      std::ranges::any_of(sets, [](const PodSet& set) { return set.count < 0 || set.count > max_tasks_of_a_job; })) {
    refuse("a Workload needs attempts, and pod sets, each of at most {} pods", max_tasks_of_a_job);
  }
  std::vector<std::optional<Instant>> times{created};
  bool has_left = true;
  for (const Attempt& attempt : attempts) {
    times.insert(times.end(), {attempt.queued, attempt.reserved, attempt.admitted, attempt.evicted, attempt.left});
    if (!std::exchange(has_left, attempt.left.has_value()) || (attempt.admitted && !attempt.reserved)) {
      refuse("a Workload is queued again before it has left, or is admitted without quota");
    }
  }
  times.push_back(end);
  std::erase(times, std::nullopt);
  if (!std::ranges::is_sorted(times)) {
    refuse("the times of a Workload are out of order");
  }
}

bool ObservedWorkload::is_lost() const { return state.text() == lost_state; }

}  // namespace fairledger
