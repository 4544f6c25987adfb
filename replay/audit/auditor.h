#pragma once

#include "replay/audit/feeds/feed.h"

namespace fairledger {

// As report_audit(), for a caller that has a use for the feed too. The query's names must be the record's own.
AuditReport audit_of(audit::Feed& feed, const Journal& journal, const AuditQuery& query, const Progress& progress);

}  // namespace fairledger
