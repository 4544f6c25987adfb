#pragma once

#include <functional>
#include <optional>
#include <set>
#include "ledger/records/observed_job.h"
#include "ledger/usage/recorded_use.h"
#include "ledger/usage/usage.h"

namespace fairledger {

struct JobListQuery {
  UsageQuery usage;       // its period, filters and rates
  std::set<Name> states;  // any of these, unless it is empty; likewise the next
  std::set<AgentId> nodes;
};

// The jobs that waited or ran in a period: a row for each run, in the order of the record. Imported ones are never held
// in memory together. The journal must outlive it.
class JobList {
 public:
  struct Row {
    // From when it was eligible. Nothing if it has not started, or if the record does not say.
    std::optional<Duration> wait() const;
    // Of every kind. The second is empty if it has not started.
    Resources asked() const { return job.details.requested.empty() ? job.all_resources() : job.details.requested; }
    Resources given() const { return job.start ? job.all_resources() : Resources(); }

    const ObservedJob& job;
    std::optional<Money> cost;  // of its part in the period
  };

  JobList(const Journal& journal, JobListQuery query);

  void for_each(const std::function<void(const Row&)>& visit, const Progress& progress = {}) const;

  const JobListQuery& query() const { return query_; }
  LedgerHead ledger() const { return use_.journal().head(); }
  const Period& period() const { return period_; }
  const Notes& notes() const { return notes_; }

 private:
  bool takes(const ObservedJob& job) const;

  JobListQuery query_;
  RecordedUse use_;
  QueryFilter filter_;
  Notes notes_;
  Period period_;
};

}  // namespace fairledger
