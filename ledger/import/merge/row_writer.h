#pragma once

#include "ledger/import/merge/merging.h"
#include "ledger/journal.h"

namespace fairledger {

// Appends rows to a journal in blocks, and lists those in a batch.
class RowWriter {
 public:
  void add(const ObservedJob& job, Journal& journal, BatchEnd& batch);
  void add_derived(const SightedRow& row, Journal& journal, BatchEnd& batch);
  // Call it between the rows of files and derived ones, and after the last.
  void finish_block(Journal& journal, BatchEnd& batch);

 private:
  JobBlockBuilder builder_;
  bool is_derived_ = false;
};

// What an import says of a block, but for its position and whether it is derived.
BatchEnd::BlockEntry entry_for(const JobBlock& block);
// The rows as runs of consecutive numbers.
std::vector<BatchEnd::Rows> as_ranges(std::vector<RowNumber> rows);

}  // namespace fairledger
