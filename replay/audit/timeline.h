#pragma once

#include "replay/audit/feeds/feed.h"

namespace fairledger::audit {

// The edges of at most `most` steps, of a length that people count in.
std::vector<Instant> times_through(const Period& period, int most);

// Plays the feed again, to give the report and each of its findings a series, and to find the changes of policy.
void add_timelines(Feed& feed, AuditReport& report, const Progress& progress);

}  // namespace fairledger::audit
