#pragma once

#include <span>
#include <string>
#include <vector>

#include "ledger/history/observed_job.h"
#include "ledger/record.h"

namespace fairledger {

// The rules by which the rows of one job become those that count. docs/import/README.md states them. `verify` runs
// them again, so a change to them needs a new ledger format.

// `sacct -T` gives a job that ran past the dump's period an end, and leaves it RUNNING.
inline bool is_cut_while_running(const ObservedJob& job) {
  return job.start && job.end && (job.details.state.text() == "RUNNING" || job.details.state.text() == "SUSPENDED");
}

struct SightedRow {
  ObservedJob job;
  Sighting sighting;
  std::optional<RowNumber> number;  // none for one that merge_row() has made
  std::uint32_t file = 0;           // the rows of one file share it; 0 for none
};

struct Merged {
  enum class News : std::uint8_t { new_job, repeat, update };

  News news = News::new_job;
  // If not empty, how the row contradicts the record. The row then counts, so the caller must refuse it or mean that.
  std::string conflict;
};

// Changes `counting` to what counts once `newer` is known. `overruled` are the earlier rows that no longer count.
// Rows of other runs may be among both, and are left alone.
Merged merge_row(std::vector<SightedRow>& counting, std::span<const SightedRow* const> overruled, SightedRow newer);

}  // namespace fairledger
