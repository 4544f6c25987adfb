#include "ledger/storage/folder.h"

#include <fcntl.h>
#include <rocksdb/env.h>

#include <fstream>
#include <sstream>
#include <thread>

#include "ledger/journal.h"
#include "ledger/storage/store.h"

namespace fairledger::storage {
namespace {

namespace fs = std::filesystem;

constexpr const char* marker_name = "fairledger.head";
constexpr const char* store_name = "store";
constexpr const char* unfinished_name = "store.unfinished";

// Always the same length and within one sector, so that it can be overwritten in place.
std::string text_of(const Folder::Marker& marker) {
  return fmt::format("fairledger {}\nsize {:020}\nroot {}\n", marker.format, marker.size, marker.root);
}

}  // namespace

bool Folder::holds_ledger(const fs::path& path) {
  if (fs::exists(path / marker_name)) {
    return fs::exists(path / store_name) || !fs::exists(path / unfinished_name);
  }
  return fs::exists(path / store_name / "CURRENT");
}

Folder::Folder(const LedgerPath& path, Access access, Duration patience)
    : path_(path.folder), env_(path.env == nullptr ? rocksdb::Env::Default() : path.env) {
  if (fs::exists(path_) && !fs::is_directory(path_)) {
    refuse("{} is a file, and a ledger is a folder", quote(path_.native()));
  }
  if (access == Access::create) {
    clear_for_creation();
    return;
  }
  if (!holds_ledger(path_)) {
    refuse("{} is no ledger{}; `run`, `import` and `serve` make one", quote(path_.native()),
           fs::exists(path_) ? "" : ": there is no such folder");
  }
  if (access == Access::write) {
    lock(patience);
  }
  if (access != Access::read_unmarked || fs::exists(path_ / marker_name)) {
    read_marker();
  }
}

Folder::~Folder() {
  if (!published_) {
    std::error_code ignored;  // what stays is cleared by the next attempt
    fs::remove(path_ / marker_name, ignored);
    fs::remove_all(path_ / unfinished_name, ignored);
    for (fs::path made = path_; !made_.empty() && fs::remove(made, ignored) && made != made_;) {
      made = made.parent_path();
    }
  }
}

void Folder::lock(Duration patience) {
  constexpr auto pause = std::chrono::milliseconds(10);
  lock_ = Descriptor(path_, O_RDONLY | O_DIRECTORY);
  for (; !lock_.try_lock(); patience -= pause) {
    if (patience <= Duration::zero()) {
      throw LedgerInUse(fmt::format("{} is in use by another program", quote(path_.native())));
    }
    std::this_thread::sleep_for(pause);
  }
}

void Folder::read_marker() {
  if (!fs::exists(path_ / marker_name)) {
    report_damage("{} is missing; {}", marker_name, marker_advice);
  }
  const auto read = [&] {
    std::ifstream file(path_ / marker_name);
    if (!file) {
      fail_to("read " + quote((path_ / marker_name).native()));
    }
    std::string bytes(256, '\0');
    bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), std::ssize(bytes)).gcount()));
    return bytes;
  };
  std::string text = read();
  for (std::string again = read(); again != text; again = read()) {  // a writer may have been halfway
    text = again;
  }
  std::istringstream words(text);
  std::string label;
  words >> label >> marker_.format;
  if (words && label == "fairledger" && (marker_.format == 0 || marker_.format > ledger_format_version)) {
    refuse("{} is a ledger of format {}, or its {} is damaged; this fairledger reads formats 1 to {}",
           quote(path_.native()), marker_.format, marker_name, ledger_format_version);
  }
  words >> label >> marker_.size >> label >> marker_.root;
  if (text != text_of(marker_) || marker_.size == 0) {
    report_damage("{} cannot be read; {}", marker_name, marker_advice);
  }
}

void Folder::clear_for_creation() {
  path_ = (fs::weakly_canonical(fs::absolute(path_)) / "").parent_path();  // with no slash at its end
  for (fs::path outer = path_; !fs::exists(outer); outer = outer.parent_path()) {
    made_ = outer;
  }
  fs::create_directories(path_);
  if (!holds_ledger(path_)) {
    lock(/*patience=*/{});
  }
  if (holds_ledger(path_)) {
    refuse("{} holds a ledger already; name a new folder", quote(path_.native()));
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const fs::path name = entry.path().filename();
    if (name != unfinished_name && name != marker_name && name != "lost+found") {
      refuse("{} is no ledger and is not empty; name a new or empty folder", quote(path_.native()));
    }
  }
  fs::remove(path_ / marker_name);
  fs::remove_all(path_ / unfinished_name);
  published_ = false;
}

LedgerPath Folder::store_path() const { return {path_ / (published_ ? store_name : unfinished_name), env_}; }

void Folder::sync_folder(const fs::path& folder) const {
  std::unique_ptr<rocksdb::Directory> opened;
  check(env_->NewDirectory(folder, &opened));
  check(opened->Fsync());
}

void Folder::advance(Marker marker) { overwrite_marker(std::move(marker), /*synced=*/false); }

void Folder::raise_format(std::uint32_t format) {
  overwrite_marker({marker_.size, marker_.root, format}, /*synced=*/true);
}

void Folder::overwrite_marker(Marker marker, bool synced) {
  std::unique_ptr<rocksdb::RandomRWFile> file;
  check(env_->NewRandomRWFile(path_ / marker_name, &file, {}));
  check(file->Write(0, text_of(marker)));
  if (synced) {
    check(file->Sync());
  }
  marker_ = std::move(marker);
}

void Folder::publish(Marker marker) {
  check(rocksdb::WriteStringToFile(env_, text_of(marker), path_ / marker_name, /*should_sync=*/true));
  marker_ = std::move(marker);
  sync_folder(path_);
  check(env_->RenameFile(path_ / unfinished_name, path_ / store_name));
  published_ = true;
  sync_folder(path_);
  for (fs::path made = path_; !made_.empty() && made != made_.parent_path(); made = made.parent_path()) {
    sync_folder(made.parent_path());
  }
}

}  // namespace fairledger::storage
