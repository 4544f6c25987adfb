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

// Queues that were kept below their nominal quota, and work that was evicted again and again. Each has its finding.
std::vector<Episode> quota_episodes(const QueueRecord& record, const AuditQuery& query);
// Admitted pods that fitted no node, though enough GPUs were free. Likewise.
std::unique_ptr<QueueObserver> scatter_watcher(RecordedQueue& queue, const AuditQuery& query,
                                               std::vector<Episode>& episodes);

// Jobs that took the room in which one ahead of them, by Slurm's rules, could have started. Each has its finding.
std::unique_ptr<QueueObserver> turn_watcher(RecordedQueue& queue, const AuditQuery& query,
                                            std::vector<Episode>& episodes);

}  // namespace fairledger::audit
