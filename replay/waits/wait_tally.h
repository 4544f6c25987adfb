#pragma once

#include "replay/waits.h"
#include "replay/waits/recorded_queue.h"

namespace fairledger::audit {

struct WaitQuestion {
  std::function<bool(const Wait&)> is_about;
  Level by = Level::role;
  std::function<bool(const Tenant&)> is_itself;  // whose holdings are not another's
  bool with_spans = false;
  bool only_totals = false;  // by reason, with nothing on jobs, holders or times
};

// Fills in `waits` as the queue is played.
std::unique_ptr<QueueObserver> wait_tally(RecordedQueue& queue, const WaitQuestion& question, Waits& waits);
// The same in a play of its own.
Waits waits_in(const QueueRecord& record, const WaitQuestion& question, const Progress& progress = {});

// The last moment at which each job could have started and did not, if there was one.
std::map<JobIndex, Instant> last_unexplained(const QueueRecord& record, const Progress& progress = {});

}  // namespace fairledger::audit
