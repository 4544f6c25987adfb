#pragma once

#include <vector>

#include "replay/audit/episodes.h"
#include "replay/audit/feeds/feed.h"

namespace fairledger::audit {

// The findings of the worst episodes, incident by incident. The episodes come worst first.
std::vector<Finding> worst_findings(Feed& feed, const AuditQuery& query, const std::vector<Episode>& episodes,
                                    bool is_exact, const Progress& progress);

}  // namespace fairledger::audit
