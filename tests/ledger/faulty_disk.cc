#include "tests/ledger/faulty_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "tests/support/random_history.h"

namespace fairledger::test {
namespace {

namespace fs = std::filesystem;
using Fault = FaultyDisk::Fault;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

struct Contents {
  std::string written;
  std::string synced;

  IOStatus sync() {
    synced = written;
    return IOStatus::OK();
  }
};
using Names = std::map<fs::path, std::shared_ptr<Contents>>;  // null for a folder

// A creation has no `from`, and a deletion no `to`.
struct NameChange {
  fs::path from;
  fs::path to;
  std::shared_ptr<Contents> contents;
  bool is_synced = false;

  fs::path folder() const { return (to.empty() ? from : to).parent_path(); }

  void apply(Names& names) const {
    if (from.empty()) {
      names[to] = contents;
      return;
    }
    for (const auto& [path, file] : Names(names)) {
      if (path == from || path.parent_path() == from) {
        names.erase(path);
        if (!to.empty()) {
          names[path == from ? to : to / path.filename()] = file;
        }
      }
    }
  }
};

struct Model {
  // Does the change for real, unless the fault stops it. `torn` is what a failing write does instead.
  template <class Work>
  IOStatus change(bool needs_space, Work work, const std::function<void()>& torn = {}) {
    const std::lock_guard lock(mutex);
    const std::uint64_t number = changes++;
    const bool fails = fault == Fault::one_failure ? number == at_change
                                                   : number >= at_change && (fault == Fault::power_cut ||
                                                                             (fault == Fault::full && needs_space));
    if (!fails) {
      return work();
    }
    if (torn && number == at_change) {
      torn();
    }
    return fault == Fault::full ? IOStatus::NoSpace("simulated") : IOStatus::IOError("simulated");
  }

  IOStatus note(const IOStatus& done, const NameChange& change) {
    if (done.ok()) {
      log.push_back(change);
      change.apply(names);
    }
    return done;
  }

  std::size_t up_to(std::size_t most) { return static_cast<std::size_t>(dice.roll(0, static_cast<int>(most))); }

  Fault fault;
  std::uint64_t at_change;
  Dice dice;
  std::uint64_t changes = 0;
  Names names;
  std::vector<NameChange> log;
  std::mutex mutex;
};

// Syncs are only noted, since the machine's own power stays on.
class File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<FSWritableFile> real, Model& model, std::shared_ptr<Contents> contents)
      : FSWritableFileOwnerWrapper(std::move(real)), model_(model), contents_(std::move(contents)) {}

  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    const auto write = [&](std::size_t size) {
      contents_->written.append(data.data(), size);
      return target()->Append({data.data(), size}, options, debug);
    };
    return model_.change(/*needs_space=*/true, [&] { return write(data.size()); },
                         [&] { write(model_.up_to(data.size())).PermitUncheckedError(); });
  }
  IOStatus Append(const Slice& data, const IOOptions& options, const rocksdb::DataVerificationInfo& /*checksum*/,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return model_.change(/*needs_space=*/false, [&] { return contents_->sync(); });
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

 private:
  Model& model_;
  std::shared_ptr<Contents> contents_;
};

// The head marker, whose one sector is written whole or not at all.
class Sector final : public rocksdb::FSRandomRWFileOwnerWrapper {
 public:
  Sector(std::unique_ptr<FSRandomRWFile> real, Model& model, std::shared_ptr<Contents> contents)
      : FSRandomRWFileOwnerWrapper(std::move(real)), model_(model), contents_(std::move(contents)) {}

  IOStatus Write(std::uint64_t offset, const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return model_.change(/*needs_space=*/true, [&] {
      contents_->written.replace(offset, data.size(), data.ToStringView());
      return FSRandomRWFileWrapper::Write(offset, data, options, debug);
    });
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return model_.change(/*needs_space=*/false, [&] { return contents_->sync(); });
  }

 private:
  Model& model_;
  std::shared_ptr<Contents> contents_;
};

class Directory final : public rocksdb::FSDirectory {
 public:
  Directory(fs::path path, Model& model) : path_(std::move(path)), model_(model) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return model_.change(/*needs_space=*/false, [&] {
      std::ranges::for_each(model_.log, [&](NameChange& change) { change.is_synced |= change.folder() == path_; });
      return IOStatus::OK();
    });
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return IOStatus::OK(); }

 private:
  fs::path path_;
  Model& model_;
};

class FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  explicit FileSystem(Model& model) : FileSystemWrapper(Default()), model_(model) {}

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    return model_.change(/*needs_space=*/true, [&] {
      const auto contents = std::make_shared<Contents>();
      IOStatus made = model_.note(target()->NewWritableFile(path, options, file, debug), {"", path, contents});
      *file = made.ok() ? std::make_unique<File>(std::move(*file), model_, contents) : nullptr;
      return made;
    });
  }
  IOStatus NewRandomRWFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* file, IODebugContext* debug) override {
    const std::lock_guard lock(model_.mutex);
    IOStatus opened = target()->NewRandomRWFile(path, options, file, debug);
    *file = opened.ok() ? std::make_unique<Sector>(std::move(*file), model_, model_.names.at(path)) : nullptr;
    return opened;
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext* /*debug*/) override {
    *folder = std::make_unique<Directory>(path, model_);
    return IOStatus::OK();
  }
  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    return fs::exists(path) ? IOStatus::OK() : model_.change(/*needs_space=*/true, [&] {
      return model_.note(target()->CreateDirIfMissing(path, options, debug), {"", path});
    });
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return model_.change(/*needs_space=*/false, [&] {
      return model_.note(target()->RenameFile(from, to, options, debug), {from, to});
    });
  }
  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    return model_.change(/*needs_space=*/false, [&] {
      return model_.note(target()->DeleteFile(path, options, debug), {path, ""});
    });
  }

 private:
  Model& model_;
};

}  // namespace

struct FaultyDisk::Parts {
  fs::path root;
  Model model;
  std::unique_ptr<rocksdb::Env> env = rocksdb::NewCompositeEnv(std::make_shared<FileSystem>(model));
};

FaultyDisk::FaultyDisk(const fs::path& root, Fault fault, std::uint64_t at_change, std::uint64_t seed)
    : parts_(new Parts{fs::canonical(root), {fault, at_change, Dice(seed)}}) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(parts_->root)) {
    const std::string bytes =
        entry.is_directory() ? "" : (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
    const auto contents = entry.is_directory() ? nullptr : std::make_shared<Contents>(Contents{bytes, bytes});
    parts_->model.note(IOStatus::OK(), {"", entry.path(), contents, /*is_synced=*/true}).PermitUncheckedError();
  }
}

FaultyDisk::~FaultyDisk() = default;

LedgerPath FaultyDisk::path(const fs::path& name) const { return {parts_->root / name, parts_->env.get()}; }

std::uint64_t FaultyDisk::changes() const { return parts_->model.changes; }

void FaultyDisk::write_what_survives(const fs::path& folder) const {
  Model& model = parts_->model;
  const bool is_harshest = model.dice.one_in(2);
  const auto unsynced = static_cast<std::size_t>(std::ranges::count(model.log, false, &NameChange::is_synced));
  std::size_t lucky = is_harshest ? 0 : model.up_to(unsynced);
  Names names;
  for (const NameChange& change : model.log) {
    if (change.is_synced || lucky > 0) {
      lucky -= change.is_synced ? 0 : 1;
      change.apply(names);
    }
  }
  for (const auto& [path, contents] : names) {
    const fs::path copy = folder / path.lexically_relative(parts_->root);
    fs::create_directories(contents == nullptr ? copy : copy.parent_path());
    if (contents != nullptr) {
      const auto& [written, synced] = *contents;
      std::ofstream(copy) << (is_harshest
                                  ? synced
                                  : written.substr(0, synced.size() + model.up_to(written.size() - synced.size())));
    }
  }
}

}  // namespace fairledger::test
