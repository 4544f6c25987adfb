#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "ledger/ledger_path.h"

namespace fairledger::test {

// A disk under RocksDB's file system interface that fails when told to, and knows what a power cut would leave. It is
// as harsh as POSIX allows: a file's bytes last only once it is synced, and its name only once its folder is.
class FaultyDisk {
 public:
  enum class Fault : std::uint8_t {
    none,
    one_failure,  // that one change fails, and a write is cut short
    full,         // from then on nothing can be made or written, while syncs, renames and deletions work
    power_cut,    // from then on nothing works
  };

  // What lies in `root` now is safe. The fault comes at the change of that number, counting from 0.
  FaultyDisk(const std::filesystem::path& root, Fault fault, std::uint64_t at_change, std::uint64_t seed);
  ~FaultyDisk();

  LedgerPath path(const std::filesystem::path& name) const;
  // Writes, syncs, renames, creations and deletions so far.
  std::uint64_t changes() const;
  // Fills `folder` with what was synced, and some of what came after.
  void write_what_survives(const std::filesystem::path& folder) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fairledger::test
