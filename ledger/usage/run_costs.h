#pragma once

#include "ledger/records/observed_job.h"
#include "ledger/usage/prices.h"

namespace fairledger {

// Prices one run at a time, as `usage` prices them all.
class RunCosts {
 public:
  RunCosts(const RecordedUse& use, const Rates& rates);

  // Of the part that lies in the period.
  Money cost_of(const ObservedJob& job, const Period& period);

 private:
  Prices prices_;
  Instant record_end_;
  std::vector<Instant> cuts_;  // at which some price changes
  bool goes_by_node_ = false;
};

}  // namespace fairledger
