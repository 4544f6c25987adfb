#pragma once

#include <string>
#include <string_view>

#include "ledger/journal.h"
#include "ledger/storage/codec.h"
#include "ledger/storage/store.h"

// Records are packed into blocks, each stored under the position of its first record. That scans five times faster
// than a key for each record, and compresses better.
namespace fairledger::storage {

// Visits the records from `from` up to `to`, and throws if one of them is missing.
void scan_blocks(const Store& store, LedgerSize from, LedgerSize to, const Journal::VisitBytes& visit);

// Runs `work`, which reads derived data, and says how to rebuild that if it is damaged.
template <class Work>
decltype(auto) on_derived_data(Work&& work) {
  try {
    return on_stored_data(std::forward<Work>(work));
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::damaged) {
      throw;
    }
    report_damage("{}; {}", error.what(), rebuild_advice);
  }
}

// The last waypoint at or before `size`, which may be the empty journal's.
Waypoint waypoint_before(const Store& store, LedgerSize size);

// Follows a journal record by record, to say what it is at each size.
class HeadTracker {
 public:
  explicit HeadTracker(const Waypoint& start = {})
      : tree_(start.size, start.frontier),
        time_(start.time),
        cycles_(start.cycles),
        policy_changes_(start.policy_changes),
        versions_(start.versions) {}

  void add(std::string_view bytes);

  LedgerSize size() const { return tree_.size(); }
  Digest root() const { return tree_.root(); }
  Waypoint waypoint() const { return {tree_.size(), time_, cycles_, tree_.frontier(), policy_changes_, versions_}; }

 private:
  MerkleTree tree_;
  Instant time_;
  CycleNumber cycles_;
  std::uint64_t policy_changes_;
  Versions versions_;
};

// Packs records into blocks, and leaves a waypoint every few thousand of them.
class BlockWriter {
 public:
  explicit BlockWriter(const Waypoint& start = {}) : tracker_(start), first_(start.size) {}

  void add(Store& store, std::string_view bytes);
  void finish_block(Store& store);
  const HeadTracker& tracker() const { return tracker_; }

 private:
  HeadTracker tracker_;
  LedgerSize first_;
  std::string block_;
  std::size_t bytes_since_waypoint_ = 0;
};

}  // namespace fairledger::storage
