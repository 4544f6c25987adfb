#pragma once

#include <map>

#include "ledger/history/unsettled.h"
#include "ledger/import/input/reading.h"

namespace fairledger {

// Works out what one import sets aside, what it settles of the earlier ones, and which running jobs it lacks.
class OmissionTracker {
 public:
  // With `lists_lost`, the import has every job that still runs, and does not journal repeats.
  OmissionTracker(const ObservedHistory& history, bool lists_lost);

  // For each row that was read. Returns whether its job had been lost, so that even a repeat is news.
  bool see(const ObservedJob& job);
  // `covered` is the period of which the import has all of Slurm's jobs, if any, and `standing` which rows count now.
  void finish(const Findings& findings, const Period& covered, const std::vector<bool>& standing, BatchEnd& batch);

 private:
  struct Running {
    RowNumber row = 0;
    Instant seen;
    bool is_lost = false;
    bool is_listed = false;
  };

  bool is_known(const SetAside& item) const;

  std::vector<SetAsideEntry> entries_;
  std::multimap<JobId, std::size_t> unsettled_jobs_;  // places among those
  std::vector<BatchEnd::SetAsideId> settled_;
  std::map<std::pair<JobId, Instant>, Running> running_;
  Instant collected_until_ = Instant::min();
};

}  // namespace fairledger
