#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "ledger/ledger_path.h"

namespace rocksdb {
class Status;
}

namespace fairledger::storage {

// Throws unless it is OK: an `environment` Error if the machine refused, and otherwise a `damaged` one.
void check(const rocksdb::Status& status);

// The one place that speaks to RocksDB. Values lie in a few tables, each keyed by a size of the journal.
class Store {
 public:
  enum class Table : char { head = 'H', index = 'i', receipts = 't', records = 'r', snapshots = 's', waypoints = 'w' };
  // Returns whether to go on. The value lasts until it returns.
  using Visit = std::function<bool(std::uint64_t key, std::string_view value)>;

  // An existing store stays untouched until something is written to it. Until then it shows what it held at one
  // moment, also while another process writes it.
  Store(LedgerPath path, bool create);
  ~Store();

  // Visits in order, from the last key that is at most `from`, or else from the first.
  void scan(Table table, std::uint64_t from, const Visit& visit) const;

  // Visits from the last key that is at most `from`, backwards.
  void scan_back(Table table, std::uint64_t from, const Visit& visit) const;
  // Makes sure that what it shows is on disk, though its writer has not got to that yet or was killed first.
  void sync_logs() const;

  // These take effect at the next commit. Large amounts are written ahead of it, to bound memory, so the caller must
  // ignore what lies beyond the head that it committed last.
  void put(Table table, std::uint64_t key, std::string_view value);
  void erase_from(Table table, std::uint64_t key);
  // Makes what was put so far visible to scan(), without committing it.
  void write_ahead();
  // On return, all that was put is on disk, and the last few megabytes of it were written atomically.
  void commit();

  // Moves what was committed out of the write-ahead log into compressed files, which are smaller and open faster.
  void settle();

 private:
  struct Handles;
  void open(bool writable, bool create);
  void merge_small_files();
  void walk(Table table, std::uint64_t from, bool backwards, const Visit& visit) const;

  LedgerPath path_;
  std::unique_ptr<Handles> handles_;
  bool writable_ = false;
  bool written_ahead_ = false;
};

}  // namespace fairledger::storage
