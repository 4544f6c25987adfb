#pragma once

#include "replay/audit/feeds/feed.h"

namespace fairledger {

// As report_audit(), for a caller that has a use for the feed too. The query's names must be the record's own.
// If the feed plays a queue, `further` makes an observer for each slice of it, on any thread.
AuditReport audit_of(audit::Feed& feed, const Journal& journal, const AuditQuery& query, const Progress& progress,
                     const audit::ObserverMaker& further = {});

}  // namespace fairledger
