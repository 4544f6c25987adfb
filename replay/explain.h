#pragma once

#include <optional>
#include <string>
#include <vector>

#include "allocator/trace.h"
#include "replay/audit.h"

// Why a job waited, where a tenant stood, and how a cycle went. Each refuses what the ledger does not have.
namespace fairledger {

struct Explanation {
  struct TracedCycle {
    CycleNumber number{};
    Instant time;
    std::vector<TraceStep> steps;
  };
  struct JobRecord {
    JobSubmitted declared;
    UserId user;
    Instant arrival;
    std::optional<Instant> start;
    std::optional<Instant> end;            // or when it was withdrawn
    std::optional<JobSubmitted> as_tasks;  // where `declared` has only its totals
  };

  LedgerHead ledger;
  std::vector<std::string> notes;
  Level by = Level::role;
  std::optional<JobRecord> job;
  std::optional<Instant> at;        // for a tenant: `standing` is of the microsecond from then
  std::optional<Finding> standing;  // of the tenant, or of a job's role while the job waited
  std::vector<TracedCycle> cycles;
  std::optional<Instant> asked_at;   // for a job
  std::optional<Priority> priority;  // of the job then, under Slurm's scheduler
};

Explanation explain_cycle(const Journal& journal, CycleNumber cycle);
Explanation explain_tenant(const Journal& journal, Level by, const Name& tenant, Instant at, const Zone& zone);
// Of jobs that share the id, the last that was submitted in the period, and by `at`.
Explanation explain_job(const Journal& journal, const JobId& job, const Period& period, const Zone& zone,
                        const Progress& progress = {}, std::optional<Instant> at = std::nullopt);

}  // namespace fairledger
