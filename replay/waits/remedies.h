#pragma once

#include <set>
#include <vector>
#include "replay/waits.h"
#include "replay/waits/queue_record.h"

namespace fairledger::audit {

// Plays the job's wait again with one thing changed in its request and all else as recorded, and returns the changes
// with which it could have started much sooner, the best first. It tries the time limit that the job needed, and each
// of `partitions`. The record is left as it was.
std::vector<Remedy> remedies_for(QueueRecord& record, const Waits::Job& job, const std::set<Name>& partitions);

}  // namespace fairledger::audit
