#include "ledger/storage/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <rocksdb/db.h>
#include <rocksdb/table.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdio>
#include <set>

#include "allocator/error.h"

namespace fairledger::storage {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

// RocksDB's own log would be one more file that changes whenever a ledger is opened.
class ForwardingLogger : public rocksdb::Logger {
 public:
  ForwardingLogger() : Logger(rocksdb::InfoLogLevel::WARN_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* format, va_list arguments) override {
    std::array<char, 1024> line{};
    if (std::vsnprintf(line.data(), line.size(), format, arguments) > 0) {
      spdlog::debug("RocksDB: {}", line.data());
    }
  }
};

// Debian's build asserts that every handle is opened alike, so this is the only source of options.
rocksdb::Options options() {
  rocksdb::Options options;
  // The default mode silently drops everything after a damaged record.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.compression = rocksdb::kZSTD;
  options.compression_opts.level = 1;
  options.write_buffer_size = 16 * mebibyte;
  options.max_write_buffer_number = 3;
  // Records are written once, in key order, so merging files gains little and is put off.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = 256;
  options.level0_slowdown_writes_trigger = 512;
  options.level0_stop_writes_trigger = 768;
  options.max_open_files = -1;  // a reader keeps the files that a writer deletes
  options.max_file_opening_threads = 1;
  options.max_bgerror_resume_count = 0;  // a failed write is final
  options.allow_fallocate = false;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.db_host_id.clear();
  options.info_log = std::make_shared<ForwardingLogger>();
  rocksdb::BlockBasedTableOptions table;
  table.block_size = mebibyte / 8;
  table.no_block_cache = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Every flush and merge changes this before it deletes a file. A reader that finds it the same after opening has
// therefore seen the files of one moment. Without that test, RocksDB silently leaves out a log that has just gone.
std::string fingerprint_of(const std::filesystem::path& folder) {
  std::set<std::string> files;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(folder, gone)) {
    const std::string name = entry.path().filename();
    const bool is_index = name.starts_with("MANIFEST") || name == "CURRENT";
    files.insert(is_index ? fmt::format("{} {} {}", name, entry.file_size(gone),
                                        entry.last_write_time(gone).time_since_epoch().count())
                          : name);
  }
  return fmt::to_string(fmt::join(files, "/"));
}

// The table's letter, then the number with its highest byte first.
class Key {
 public:
  static constexpr std::size_t size = 9;

  Key(Store::Table table, std::uint64_t number) {
    bytes_[0] = static_cast<char>(table);
    std::ranges::copy(std::bit_cast<std::array<char, 8>>(__builtin_bswap64(number)), bytes_.begin() + 1);
  }
  rocksdb::Slice slice() const { return {bytes_.data(), size}; }

  static std::uint64_t number_in(const rocksdb::Slice& key) {
    std::array<char, 8> number{};
    std::copy_n(key.data() + 1, number.size(), number.begin());
    return __builtin_bswap64(std::bit_cast<std::uint64_t>(number));
  }

 private:
  std::array<char, size> bytes_{};
};

}  // namespace

void check(const rocksdb::Status& status) {
  if (status.ok()) {
    return;
  }
  const bool machines_fault =
      status.IsIOError() && !status.IsPathNotFound() && status.ToString().find("No such file") == std::string::npos;
  throw Error(machines_fault ? Error::Kind::environment : Error::Kind::damaged, status.ToString());
}

struct Store::Handles {
  std::unique_ptr<rocksdb::DB> db;
  rocksdb::WriteBatch batch;
};

Store::Store(LedgerPath path, bool create) : path_(std::move(path)), handles_(std::make_unique<Handles>()) {
  open(/*writable=*/create, create);
}

Store::~Store() = default;

void Store::open(bool writable, bool create) {
  rocksdb::Options chosen = options();
  chosen.create_if_missing = create;
  chosen.avoid_flush_during_shutdown = true;  // only what was never committed is at stake
  chosen.env = path_.env == nullptr ? chosen.env : path_.env;
  constexpr int most_attempts = 200;
  for (int attempt = 1;; ++attempt) {
    handles_->db.reset();
    const std::string before = fingerprint_of(path_.folder);
    rocksdb::DB* db = nullptr;
    const rocksdb::Status status = writable ? rocksdb::DB::Open(chosen, path_.folder, &db)
                                            : rocksdb::DB::OpenForReadOnly(chosen, path_.folder, &db);
    handles_->db.reset(db);
    if (writable || fingerprint_of(path_.folder) == before) {
      check(status);
      writable_ = writable;
      return;
    }
    if (attempt == most_attempts) {
      throw Error(Error::Kind::environment, "the ledger is being written too fast to be opened; try again");
    }
  }
}

void Store::walk(Table table, std::uint64_t from, bool backwards, const Visit& visit) const {
  if (handles_->db == nullptr) {
    throw Error(Error::Kind::environment, "the ledger could not be opened for writing");
  }
  const Key first(table, 0);
  const Key last(table, UINT64_MAX);
  const rocksdb::Slice lower = first.slice();
  const rocksdb::Slice upper = last.slice();
  rocksdb::ReadOptions bounds;
  bounds.iterate_lower_bound = &lower;
  bounds.iterate_upper_bound = &upper;
  const std::unique_ptr<rocksdb::Iterator> next(handles_->db->NewIterator(bounds));
  next->SeekForPrev(Key(table, std::min(from, UINT64_MAX - 1)).slice());
  if (!backwards && !next->Valid() && next->status().ok()) {
    next->SeekToFirst();
  }
  while (next->Valid() && next->key().size() == Key::size &&
         visit(Key::number_in(next->key()), next->value().ToStringView())) {
    if (backwards) {
      next->Prev();
    } else {
      next->Next();
    }
  }
  check(next->status());
}

void Store::scan(Table table, std::uint64_t from, const Visit& visit) const {
  walk(table, from, /*backwards=*/false, visit);
}

void Store::scan_back(Table table, std::uint64_t from, const Visit& visit) const {
  walk(table, from, /*backwards=*/true, visit);
}

// Failures are harmless: a missing log was flushed, and a log on a read-only medium has nothing unsynced.
void Store::sync_logs() const {
  for (const auto& entry : std::filesystem::directory_iterator(path_.folder)) {
    if (const int log = entry.path().extension() == ".log" ? ::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC) : -1;
        log >= 0) {
      ::fdatasync(log);
      ::close(log);
    }
  }
}

void Store::put(Table table, std::uint64_t key, std::string_view value) {
  if (handles_->batch.GetDataSize() > 16 * mebibyte) {
    write_ahead();
  }
  check(handles_->batch.Put(Key(table, key).slice(), value));
}

void Store::erase_from(Table table, std::uint64_t key) {
  scan(table, key, [&](std::uint64_t found, std::string_view /*value*/) {
    if (found >= key) {
      check(handles_->batch.Delete(Key(table, found).slice()));
    }
    return true;
  });
}

void Store::write_ahead() {
  if (!writable_) {
    open(/*writable=*/true, /*create=*/false);
  }
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  check(handles_->db->Write(unlogged, &handles_->batch));
  handles_->batch.Clear();
  written_ahead_ = true;
}

void Store::commit() {
  if (!writable_) {
    open(/*writable=*/true, /*create=*/false);
  }
  if (std::exchange(written_ahead_, false)) {
    check(handles_->db->Flush({}));
  }
  rocksdb::WriteOptions synced;
  synced.sync = true;
  check(handles_->db->Write(synced, &handles_->batch));
  handles_->batch.Clear();
}

void Store::settle() {
  if (writable_) {
    check(handles_->db->Flush({}));
    merge_small_files();
  }
}

// Each import leaves a file, and every file slows every opening and seek. A file joins the newer ones once it is no
// more than twice their size, so each byte is merged only a few times.
void Store::merge_small_files() {
  constexpr std::size_t fewest = 6;
  constexpr std::uint64_t most_bytes = 32 * mebibyte;
  rocksdb::ColumnFamilyMetaData family;
  handles_->db->GetColumnFamilyMetaData(&family);
  std::vector<std::string> names;
  std::uint64_t bytes = 0;
  for (const rocksdb::SstFileMetaData& file : family.levels.front().files) {  // newest first
    if (file.being_compacted || bytes + file.size > most_bytes || (names.size() > 1 && file.size > 2 * bytes)) {
      break;
    }
    names.push_back(file.name);
    bytes += file.size;
  }
  if (names.size() >= fewest) {
    rocksdb::CompactionOptions merging;
    merging.compression = rocksdb::kDisableCompressionOption;  // which means: as the store's options say
    // After a failed sync of its manifest, RocksDB would delete the merged file, though the manifest may name it.
    check(handles_->db->DisableFileDeletions());
    check(handles_->db->CompactFiles(merging, names, /*output_level=*/0));
    check(handles_->db->EnableFileDeletions(/*force=*/false));
  }
}

}  // namespace fairledger::storage
