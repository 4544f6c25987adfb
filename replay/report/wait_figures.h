#pragma once

#include "replay/report.h"
#include "replay/waits/wait_tally.h"

// Each returns its notes.
namespace fairledger {

// Of the jobs that started in the period, by partition and size.
Notes add_wait_percentiles(const RecordedUse& use, const RoleScope& scope, PeriodFigures& figures);

// The reasons of the waiting in a period, from a sample where very many jobs waited.
class ReasonSample {
 public:
  ReasonSample(const audit::QueueRecord& record, const RoleScope& scope);

  // To be asked of the record. This must outlive it.
  audit::WaitQuestion question() const;
  Notes add_answer(const Waits& answer, PeriodFigures& figures) const;

 private:
  std::set<std::pair<JobIndex, Instant>> sample_;  // each job with its submit time
  std::size_t waiting_jobs_ = 0;
  Duration whole_{};
};

}  // namespace fairledger
