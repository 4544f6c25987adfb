#pragma once

#include <absl/container/flat_hash_map.h>

#include "ledger/records/billing_entry.h"

namespace fairledger {

// Some jobs to add up, each under a label in place of its id, since ids repeat. With none, all jobs count.
class JobChoice {
 public:
  void add(const CreditedJob& job, const Name& label) {
    by_id_[job.job.name()].emplace_back(job.submitted, label);
    if (submitted_.empty() || submitted_.back() != job.submitted) {  // as the tasks of an array are
      submitted_.push_back(job.submitted);
    }
  }

  bool takes_all() const { return by_id_.empty(); }
  // Whether one of them may have been submitted from the span's first instant to its last.
  bool touches(const Period& span) const {
    return std::ranges::any_of(submitted_,
                               [&](const Period& own) { return own.from <= span.to && span.from < own.to; });
  }
  // Empty if the job is not chosen.
  Name label_of(const Name& id, Instant submitted) const {
    if (const auto found = by_id_.find(id); found != by_id_.end()) {
      for (const auto& [period, label] : found->second) {
        if (period.contains(submitted)) {
          return label;
        }
      }
    }
    return {};
  }

 private:
  absl::flat_hash_map<Name, std::vector<std::pair<Period, Name>>> by_id_;
  std::vector<Period> submitted_;
};

}  // namespace fairledger
