#pragma once

#include "replay/audit/feed.h"

namespace fairledger::audit {

// Plays the feed again, to give the report and each of its findings a series, and to find the changes of policy.
void add_timelines(Feed& feed, AuditReport& report, const Progress& progress);

}  // namespace fairledger::audit
