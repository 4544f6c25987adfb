#pragma once

#include <filesystem>
#include <string>

#include "ledger/ledger_path.h"
#include "ledger/os/descriptor.h"
#include "ledger/record.h"

namespace fairledger::storage {

// A ledger's folder: the store, and beside it a head marker that names the format and the size and root that were
// last synced. RocksDB cannot tell that its log was cut at a record's end; the marker can.
//
// A writer holds the folder's lock while this lives. Readers need none.
class Folder {
 public:
  enum class Access : std::uint8_t { read, read_unmarked, write, create };
  struct Marker {
    LedgerSize size = 0;
    std::string root;
    std::uint32_t format = ledger_format_version;
  };

  static constexpr std::string_view marker_advice =
      "if that is all, delete fairledger.head, and `fairledger backup NEW --rebuild --ledger DIR` makes a copy with a "
      "new one";

  static bool holds_ledger(const std::filesystem::path& path);

  // Refuses, untouched, a folder that is no ledger or of an unknown format. To create, it must be missing or empty.
  // `read_unmarked` lets the marker be missing, and its size is then 0. A writer waits for another for up to
  // `patience`.
  Folder(const LedgerPath& path, Access access, Duration patience = {});
  // Takes a ledger that was never published away again.
  ~Folder();

  bool is_published() const { return published_; }
  LedgerPath store_path() const;
  const Marker& marker() const { return marker_; }

  // After the store has synced. The marker may lag behind after a power cut, which only weakens the check.
  void advance(Marker marker);
  // Before the first record of a newer format is committed, so that older programs refuse the ledger from then on.
  void raise_format(std::uint32_t format);
  // Makes a new ledger appear, whole. Its store must be closed.
  void publish(Marker marker);

 private:
  void lock(Duration patience);
  void sync_folder(const std::filesystem::path& folder) const;
  void read_marker();
  void overwrite_marker(Marker marker, bool synced);
  void clear_for_creation();

  std::filesystem::path path_;
  std::filesystem::path made_;  // the outermost folder that creation had to make
  rocksdb::Env* env_;
  Descriptor lock_;
  Marker marker_;
  bool published_ = true;
};

}  // namespace fairledger::storage
