#pragma once

#include "ledger/history/observed_history.h"
#include "ledger/import/input/reading.h"

namespace fairledger {

// Follows the rows of an import, to say which time it covers.
class Coverage {
 public:
  void add(const ObservedJob& job);
  // After each file. `lists_all_jobs` says that it is a dump of Slurm's of which no row was left out.
  void finish_file(InputFormat format, bool lists_all_jobs);
  // The period for which the import has all of Slurm's jobs, by what the user or `collect` has `stated`.
  Period stated_with_all_jobs(const Period& stated) const;
  // Fills in the batch's span, and what it covers. An import that `journals_repeats` also says which jobs have ended.
  void describe(const Findings& findings, const Period& stated, bool journals_repeats, BatchEnd& batch) const;

 private:
  Instant first_end_ = never;
  Instant last_submit_ = Instant::min();
  Instant first_end_of_file_ = never;
  std::vector<Instant> first_ends_of_dumps_;
  bool has_dump_ = false;
  bool lacks_jobs_ = false;
};

}  // namespace fairledger
