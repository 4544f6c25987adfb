#pragma once

#include <filesystem>
#include <string>

#include "ledger/record.h"

namespace fairledger::storage {

// An open file, closed when this goes.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// A ledger's folder: the store, and beside it a head marker that names the format and the size and root that were
// last synced. RocksDB cannot tell that its log was cut at a record's end; the marker can.
//
// Any number of readers, or one writer, hold the folder's lock while this lives.
class Folder {
 public:
  enum class Access : std::uint8_t { read, write, create };
  struct Marker {
    LedgerSize size = 0;
    std::string root;
  };

  static bool holds_ledger(const std::filesystem::path& path);

  // Refuses, untouched, a folder that is no ledger or of an unknown format. To create, it must be missing or empty.
  Folder(std::filesystem::path path, Access access);
  // Takes a ledger that was never published away again.
  ~Folder();

  bool is_published() const { return published_; }
  std::filesystem::path store_path() const;
  const Marker& marker() const { return marker_; }

  // After the store has synced. The marker may lag behind after a power cut, which only weakens the check.
  void advance(Marker marker);
  // Makes a new ledger appear, whole. Its store must be closed.
  void publish(Marker marker);

 private:
  void lock(bool exclusive);
  void read_marker();
  void clear_for_creation();

  std::filesystem::path path_;
  std::filesystem::path made_;  // the outermost folder that creation had to make
  std::optional<Descriptor> lock_;
  Marker marker_;
  bool published_ = true;
};

}  // namespace fairledger::storage
