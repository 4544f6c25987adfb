#include "ledger/import/merge/row_writer.h"

namespace fairledger {

void RowWriter::add(const ObservedJob& job, Journal& journal, BatchEnd& batch) {
  builder_.add(job);
  if (builder_.block().size() == JobBlockBuilder::full_size) {
    finish_block(journal, batch);
  }
}

void RowWriter::add_derived(const SightedRow& row, Journal& journal, BatchEnd& batch) {
  is_derived_ = true;
  builder_.add(row.job, row.sighting);
  if (builder_.block().size() == JobBlockBuilder::full_size) {
    finish_block(journal, batch);
  }
}

void RowWriter::finish_block(Journal& journal, BatchEnd& batch) {
  if (builder_.block().size() > 0) {
    BatchEnd::BlockEntry& entry = batch.blocks.emplace_back(entry_for(builder_.block()));
    entry.position = journal.appended_size();
    entry.is_derived = is_derived_;
    journal.append({entry.span.from, builder_.take()});
  }
  is_derived_ = false;
}

BatchEnd::BlockEntry entry_for(const JobBlock& block) {
  std::vector<RowNumber> open;
  for (std::size_t row = 0; row < block.size(); ++row) {
    if (!block.has(JobBlock::has_end, row)) {
      open.push_back(row);
    }
  }
  return {0, static_cast<std::uint32_t>(block.size()), block.span(), block.latest(), as_ranges(std::move(open))};
}

std::vector<BatchEnd::Rows> as_ranges(std::vector<RowNumber> rows) {
  std::ranges::sort(rows);
  std::vector<BatchEnd::Rows> ranges;
  for (const RowNumber row : rows) {
    if (ranges.empty() || ranges.back().first + ranges.back().count < row) {
      ranges.push_back({row, 0});
    }
    ranges.back().count = row + 1 - ranges.back().first;
  }
  return ranges;
}

}  // namespace fairledger
