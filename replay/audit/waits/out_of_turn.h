#pragma once

#include "replay/audit/episodes.h"
#include "replay/audit/waits/queue_record.h"

namespace fairledger::audit {

// Jobs that took the room in which one ahead of them, by Slurm's rules, could have started. Each has its finding.
std::vector<Episode> starts_out_of_turn(const QueueRecord& record, const AuditQuery& query);

}  // namespace fairledger::audit
