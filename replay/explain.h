#pragma once

#include <optional>
#include <vector>

#include "allocator/trace.h"
#include "ledger/history/role_scope.h"
#include "replay/audit.h"
#include "replay/waits.h"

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
    Instant submit;
    Instant first_submit;  // of its earlier runs, if it was requeued
    bool is_held = false;  // it never became eligible
    Name state;            // the last, as its source names it
    JobId uid;             // of a pod
    // Of a Workload, or of a Job that has several pods.
    std::vector<JobId> pods;  // the uids of those that were asked for, and ran
    JobId longest_waiting;    // of such a Job's, whose wait this is
    Name queue;               // of a Workload; likewise the next
    Duration wait{};          // over all its attempts
  };

  LedgerHead ledger;
  Notes notes;
  Level by = Level::role;
  std::optional<JobRecord> job;
  std::optional<Instant> at;        // for a tenant: `standing` is of the microsecond from then
  std::optional<Finding> standing;  // of the tenant, or of a job's role while the job waited
  std::vector<TracedCycle> cycles;
  std::optional<Instant> asked_at;   // for a job
  std::optional<Priority> priority;  // of the job then, under Slurm's scheduler
  std::optional<Waits> waits;        // of a job, or of a tenant in a period
  std::optional<Waits::Why> reason;  // for a job that waited at `asked_at`
  std::vector<Remedy> remedies;      // for the job, or for the longest waits of a tenant
  UserId only_waits_of;              // in some roles; there is then no standing, and holders are roles
};

Explanation explain_cycle(const Journal& journal, CycleNumber cycle);
Explanation explain_tenant(const Journal& journal, Level by, const Name& tenant, Instant at, const Zone& zone);
// Why its jobs waited in the period.
Explanation explain_waits(const Journal& journal, Level by, const Name& tenant, const Period& period, const Zone& zone,
                          const Progress& progress = {});
// The same for a user's jobs in some roles alone.
Explanation explain_waits_within(const Journal& journal, const RoleScope& scope, const UserId& user,
                                 const Period& period, const Zone& zone, const Progress& progress = {});
// Of jobs that share the id, the last that was submitted in the period, and by `at`.
Explanation explain_job(const Journal& journal, const JobId& job, const Period& period, const Zone& zone,
                        const Progress& progress = {}, std::optional<Instant> at = std::nullopt,
                        const RoleScope& scope = {});

}  // namespace fairledger
