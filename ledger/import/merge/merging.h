#pragma once

#include <string>
#include <vector>

#include "ledger/record.h"
#include "ledger/records/observed_job.h"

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

  enum class Clash : std::uint8_t { differs, other_zone, shared_id };

  News news = News::new_job;
  // If not empty, how the row contradicts the record. The row then counts, so the caller must refuse it or mean that.
  std::string conflict;
  Clash clash = Clash::differs;
};

// The other rows that may be of a new row's job. Rows of other runs may be among them, and are left alone.
struct RelatedRows {
  std::vector<SightedRow> counting;
  std::vector<const SightedRow*> overruled;     // earlier ones that no longer count
  std::vector<const SightedRow*> of_same_file;  // whether they count or not
};

// Changes `rows.counting` to what counts once `newer` is known.
Merged merge_row(RelatedRows& rows, SightedRow newer, RowOrigin origin);

// Where a row has no submit time, its start stands in, and that may differ between files. So two rows of one id that
// ran at the same time are one job. Returns the row that stands for both, or nothing if they are two jobs.
std::optional<SightedRow> merge_overlapping(const SightedRow& older, const SightedRow& newer, RowOrigin origin,
                                            Merged& merged);

}  // namespace fairledger
