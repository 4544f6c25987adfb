#pragma once

#include "replay/audit/waits/queue_record.h"
#include "replay/waits.h"

namespace fairledger::audit {

struct WaitQuestion {
  std::function<bool(const RecordedJob&)> is_about;
  Level by = Level::role;
  std::function<bool(const Tenant&)> is_itself;  // whose holdings are not another's
  bool with_spans = false;
  bool with_holders = true;
};

// Over the record's period.
Waits waits_in(const QueueRecord& record, const WaitQuestion& question, const Progress& progress = {});

// For each job, the last moment at which it could have started and did not; or else its arrival.
std::vector<Instant> last_unexplained(const QueueRecord& record, const Progress& progress = {});

}  // namespace fairledger::audit
