#include "ledger/storage/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <sstream>
#include <system_error>
#include <thread>

namespace fairledger::storage {
namespace {

namespace fs = std::filesystem;

constexpr const char* marker_name = "fairledger.head";
constexpr const char* store_name = "store";
constexpr const char* unfinished_name = "store.unfinished";

[[noreturn]] void fail(std::string_view doing, const fs::path& path) {
  throw Error(Error::Kind::environment,
              fmt::format("cannot {} {}: {}", doing, quote(path.native()), std::system_category().message(errno)));
}

void sync(const fs::path& path) {
  if (::fsync(Descriptor(path, O_RDONLY).get()) != 0) {
    fail("sync", path);
  }
}

// Always the same length and within one sector, so that it can be overwritten in place.
std::string text_of(const Folder::Marker& marker) {
  return fmt::format("fairledger {}\nsize {:020}\nroot {}\n", ledger_format_version, marker.size, marker.root);
}

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags) : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) {
    fail("open", path);
  }
}

Descriptor::~Descriptor() { ::close(descriptor_); }

bool Folder::holds_ledger(const fs::path& path) {
  if (fs::exists(path / marker_name)) {
    return fs::exists(path / store_name) || !fs::exists(path / unfinished_name);
  }
  return fs::exists(path / store_name / "CURRENT");
}

Folder::Folder(fs::path path, Access access) : path_(std::move(path)) {
  if (fs::exists(path_) && !fs::is_directory(path_)) {
    refuse("{} is a file, and a ledger is a folder", quote(path_.native()));
  }
  if (access == Access::create) {
    clear_for_creation();
    return;
  }
  if (!holds_ledger(path_)) {
    refuse("{} is no ledger{}; `run` and `import` make one", quote(path_.native()),
           fs::exists(path_) ? "" : ": there is no such folder");
  }
  lock(/*exclusive=*/access == Access::write);
  read_marker();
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

void Folder::lock(bool exclusive) {
  constexpr int attempts = 200;
  const int folder = lock_.emplace(path_, O_RDONLY | O_DIRECTORY).get();
  for (int attempt = 1; ::flock(folder, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK) {
      fail("lock", path_);
    }
    if (attempt == attempts) {
      throw Error(Error::Kind::environment, fmt::format("{} is in use by another program", quote(path_.native())));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Folder::read_marker() {
  if (!fs::exists(path_ / marker_name)) {
    report_damage("{} is missing", marker_name);
  }
  std::array<char, 256> bytes{};
  const ssize_t size = ::read(Descriptor(path_ / marker_name, O_RDONLY).get(), bytes.data(), bytes.size());
  if (size < 0) {
    fail("read", path_ / marker_name);
  }
  const std::string text(bytes.data(), static_cast<std::size_t>(size));
  std::istringstream words(text);
  std::string label;
  std::uint32_t version = 0;
  if (words >> label >> version && label == "fairledger" && version != ledger_format_version) {
    refuse("{} is a ledger of format {}, and this fairledger reads format {}", quote(path_.native()), version,
           ledger_format_version);
  }
  words >> label >> marker_.size >> label >> marker_.root;
  if (text != text_of(marker_)) {
    report_damage("{} cannot be read", marker_name);
  }
}

void Folder::clear_for_creation() {
  path_ = fs::weakly_canonical(fs::absolute(path_) / ".").parent_path();
  for (fs::path outer = path_; !fs::exists(outer); outer = outer.parent_path()) {
    made_ = outer;
  }
  fs::create_directories(path_);
  if (!holds_ledger(path_)) {
    lock(/*exclusive=*/true);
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

fs::path Folder::store_path() const { return path_ / (published_ ? store_name : unfinished_name); }

void Folder::advance(Marker marker) {
  const std::string text = text_of(marker);
  if (::pwrite(Descriptor(path_ / marker_name, O_WRONLY | O_CREAT).get(), text.data(), text.size(), 0) !=
      std::ssize(text)) {
    fail("write", path_ / marker_name);
  }
  marker_ = std::move(marker);
}

void Folder::publish(Marker marker) {
  advance(std::move(marker));
  sync(path_ / marker_name);
  sync(path_);
  fs::rename(path_ / unfinished_name, path_ / store_name);
  published_ = true;
  sync(path_);
  for (fs::path made = path_; !made_.empty() && made != made_.parent_path(); made = made.parent_path()) {
    sync(made.parent_path());
  }
}

}  // namespace fairledger::storage
