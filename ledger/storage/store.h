#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

namespace fairledger::storage {

// The one place that speaks to RocksDB. Values lie in a few tables, each keyed by a size of the journal.
class Store {
 public:
  enum class Table : char { head = 'H', records = 'r', snapshots = 's', waypoints = 'w' };
  // Returns whether to go on. The value lasts until it returns.
  using Visit = std::function<bool(std::uint64_t key, std::string_view value)>;

  // An existing store stays untouched until something is written to it.
  Store(std::filesystem::path path, bool create);
  ~Store();

  // Visits in order, from the last key that is at most `from`, or else from the first.
  void scan(Table table, std::uint64_t from, const Visit& visit) const;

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

  std::filesystem::path path_;
  std::unique_ptr<Handles> handles_;
  bool writable_ = false;
  bool written_ahead_ = false;
};

}  // namespace fairledger::storage
