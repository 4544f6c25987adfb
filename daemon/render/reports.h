#pragma once

#include <optional>

#include "daemon/render/formats/view.h"
#include "ledger/history/summary.h"
#include "ledger/import/importer.h"
#include "ledger/import/slurm/collection.h"
#include "ledger/usage/efficiency/efficiency.h"
#include "ledger/usage/usage.h"
#include "replay/explain.h"
#include "replay/job_list.h"
#include "replay/replay.h"
#include "replay/run.h"
#include "replay/shadow.h"
#include "replay/status.h"
#include "replay/tune.h"
#include "replay/verify.h"

// Each result as a table, CSV or JSON, and each report as a page too. docs/results.md lists the keys.
namespace fairledger::render {

void show(const View& view, const LedgerSummary& summary);
void show(const View& view, const ImportResult& result);
void show(const View& view, const slurm::Collection& saved, std::string_view folder);
void show(const View& view, const RunResult& result);
void show(const View& view, const Verification& verification);
void show(const View& view, const UsageReport& report);
void show(const View& view, const EfficiencyReport& report);
void show(const View& view, const ReplayReport& report);
void show(const View& view, const ShadowReport& report);
void show(const View& view, const SweepReport& report);
void show(const View& view, const TuneReport& report);
void show(const View& view, const AuditReport& report);
void show(const View& view, const StatusReport& report);
void show(const View& view, const Explanation& explanation);

// These can be larger than memory, so they are written as they are read.
void show(const View& view, const JobList& list, const Progress& progress);
void show_log(const View& view, const Journal& journal, const Period& period);
void show_offers(const View& view, const Journal& journal, const Period& period, std::optional<CycleNumber> cycle);

}  // namespace fairledger::render
