#pragma once

#include "ledger/history/observed_history.h"
#include "ledger/usage/job_choice.h"
#include "ledger/usage/tally.h"

namespace fairledger {

// Who held what, in either kind of history, by the ledger at one size. The journal must outlive it.
class RecordedUse {
 public:
  explicit RecordedUse(const Journal& journal, LedgerSize size = UINT64_MAX);

  const Journal& journal() const { return journal_; }
  LedgerSize size() const { return size_; }
  // Null for decided history.
  const ObservedHistory* history() const { return history_ ? &*history_ : nullptr; }
  Period span() const { return span_; }
  Period recorded_part(const Period& period) const { return span_.is_nothing() ? period : period.clipped_to(span_); }
  // The role itself, and wherever an account of that name has been in the tree.
  std::vector<RoleId> paths_of(const RoleId& role) const;
  // A note for each part of the period in which use may be missing. A record may begin within it.
  Notes gaps_in(const Period& period, const Zone& zone) const;

  // Over the report's period.
  void add_to(UsageTally& tally, UsageReport& report, const Progress& progress, const JobChoice& jobs = {}) const;
  // The rows and their notes, as UsageTally::itemise() gives them.
  UsageReport itemised(const UsageQuery& query, const std::vector<Instant>& cuts, const Progress& progress,
                       const JobChoice& jobs = {}) const;

 private:
  std::vector<Period> downtimes_in(const Period& period) const;

  const Journal& journal_;
  LedgerSize size_;
  std::optional<ObservedHistory> history_;
  Period span_;
};

// Adds up the tasks and offers of the report's period, from the first `size` records, with the report's count of jobs.
// Tasks that name no job count as a job for each group.
void add_decided_usage(const Journal& journal, LedgerSize size, const JobChoice& jobs, UsageTally& tally,
                       UsageReport& report, const Progress& progress);

// Adds up the jobs of the report's period, with the report's count of jobs and its notes on them. Of a job's details
// it counts only the resources that the query chooses or prices, unless the tally is itemised.
void add_observed_usage(const ObservedHistory& history, const JobChoice& jobs, UsageTally& tally, UsageReport& report,
                        const Progress& progress);

}  // namespace fairledger
