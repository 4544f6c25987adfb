#pragma once

#include <vector>

#include "replay/audit/episodes.h"
#include "replay/audit/feeds/feed.h"
#include "replay/waits/recorded_queue.h"

// What an audit works out beside its rows.
namespace fairledger::audit {

// The findings of the worst episodes, incident by incident. The episodes come worst first.
std::vector<Finding> worst_findings(Feed& feed, const AuditQuery& query, const std::vector<Episode>& episodes,
                                    bool is_exact, const Progress& progress);

// Plays the feed again, to give the report and each of its findings a series, and to find the changes of policy.
void add_timelines(Feed& feed, AuditReport& report, const Progress& progress);

// Jobs that took the room in which one ahead of them, by Slurm's rules, could have started. Each has its finding.
std::unique_ptr<QueueObserver> turn_watcher(RecordedQueue& queue, const AuditQuery& query,
                                            std::vector<Episode>& episodes);

}  // namespace fairledger::audit
