#pragma once

#include "ledger/history/summary.h"
#include "replay/explain.h"
#include "replay/run.h"
#include "replay/shadow.h"
#include "replay/status.h"
#include "replay/tune.h"

// Each takes the resources that are not to be shown out of a report's figures. What the report found stays the same,
// and a finding keeps the resource that it is about.
namespace fairledger {

void keep_only(const ResourceChoice& choice, AuditReport& report);
void keep_only(const ResourceChoice& choice, Explanation& explanation);
void keep_only(const ResourceChoice& choice, LedgerSummary& summary);
void keep_only(const ResourceChoice& choice, ReplayReport& report);
void keep_only(const ResourceChoice& choice, RunResult& result);
void keep_only(const ResourceChoice& choice, ShadowReport& report);
void keep_only(const ResourceChoice& choice, StatusReport& report);
void keep_only(const ResourceChoice& choice, SweepReport& report);
void keep_only(const ResourceChoice& choice, TuneReport& report);

}  // namespace fairledger
