#include "ledger/history/imports.h"

namespace fairledger {
namespace {

using Import = ObservedHistory::Import;

bool is_event_or_gap(const Record& record) {
  return std::holds_alternative<AppliedEvent>(record.body) || std::holds_alternative<Gap>(record.body);
}

// Reads records from the last to the first. A recorder leaves many small imports, and a seek for each would be slow,
// so after small steps it reads a growing stretch at once.
class BackReader {
 public:
  explicit BackReader(const Journal& journal) : journal_(journal) {}

  Record at(LedgerSize position, bool is_small_step) {
    if (position < first_) {
      const LedgerSize length = is_small_step ? std::clamp<LedgerSize>(2 * stretch_.size(), 2, 1024) : 1;
      first_ = position + 1 - std::min(length, position + 1);
      stretch_.clear();
      journal_.scan({.from = first_, .to = position + 1}, [&](LedgerSize /*position*/, Record& record) {
        stretch_.push_back(std::holds_alternative<BatchEnd>(record.body) ? std::move(record) : Record());
        return true;
      });
    }
    return std::move(stretch_.at(position - first_));
  }

 private:
  const Journal& journal_;
  LedgerSize first_ = UINT64_MAX;
  std::vector<Record> stretch_;
};

// Format 1 has no index, so this follows each import back to the one before.
std::vector<Import> read_backwards(const Journal& journal) {
  std::vector<Import> imports;
  BackReader reader(journal);
  for (LedgerSize size = journal.head().size; size > 1; size = imports.back().batch.size_before) {
    Record last = reader.at(size - 1, /*is_small_step=*/!imports.empty() && imports.back().batch.blocks.size() <= 1);
    auto* const batch = std::get_if<BatchEnd>(&last.body);
    if (batch == nullptr || batch->size_before >= size) {
      report_damage("record {} should close an import, and does not", size - 1);
    }
    const LedgerSize after_blocks = batch->blocks.empty() ? batch->size_before : batch->blocks.back().position + 1;
    Import& import = imports.emplace_back(Import{std::move(*batch), size});
    journal.scan({.from = after_blocks, .to = size - 1}, [&](LedgerSize /*position*/, Record& record) {
      import.other_records.push_back(std::move(record));
      return true;
    });
  }
  std::ranges::reverse(imports);
  return imports;
}

std::vector<Import> read_from_index(const Journal& journal) {
  std::vector<Import> imports;
  std::vector<Record> others;
  LedgerSize size = 1;
  journal.scan_without_jobs([&](LedgerSize position, Record& record) {
    if (auto* const batch = std::get_if<BatchEnd>(&record.body)) {
      if (batch->size_before != size) {
        report_damage("the import that record {} closes does not follow the one before", position);
      }
      size = position + 1;
      imports.push_back({std::move(*batch), size, std::nullopt, std::exchange(others, {})});
    } else if (is_event_or_gap(record)) {
      others.push_back(std::move(record));
    } else if (std::holds_alternative<BillingEntry>(record.body)) {
      size = position + 1;
    }
    return true;
  });
  if (journal.head().size > size) {
    report_damage("record {} should close an import, and does not; {}", journal.head().size - 1, rebuild_advice);
  }
  return imports;
}

}  // namespace

std::vector<Import> read_imports(const Journal& journal) {
  return journal.versions().format == 1 ? read_backwards(journal) : read_from_index(journal);
}

}  // namespace fairledger
