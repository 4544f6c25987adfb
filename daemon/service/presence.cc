#include "daemon/service/presence.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "allocator/error.h"

namespace fairledger::service {
namespace {

// Always the same length, so that it can be overwritten in place.
std::string alive_line() {
  const Instant now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  return fmt::format("alive {:020}\n", now.time_since_epoch().count());
}

}  // namespace

Presence::Presence(const std::filesystem::path& ledger) : file_(ledger / "fairledger.daemon", O_RDWR | O_CREAT) {
  for (int attempt = 1; !file_.try_lock(); ++attempt) {  // one that was just killed takes a moment to go
    if (attempt == 100) {
      throw Error(Error::Kind::environment, fmt::format("{} is in use by another daemon", quote(ledger.native())));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  std::string label;
  if (Duration::rep time = 0; std::ifstream(ledger / "fairledger.daemon") >> label >> time) {
    last_alive_ = Instant(Duration(time));
  }
}

std::optional<std::filesystem::path> Presence::socket_of_daemon(const std::filesystem::path& ledger) {
  const std::filesystem::path path = ledger / "fairledger.daemon";
  if (!std::filesystem::exists(path) || Descriptor(path, O_RDONLY).try_lock()) {
    return std::nullopt;
  }
  constexpr std::string_view label = "socket ";
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) {
      return line.substr(label.size());
    }
  }
  return std::nullopt;
}

void Presence::announce(const std::string& url, const std::filesystem::path& socket) {
  const std::string text = fmt::format("{}pid {}\nurl {}\nsocket {}\n", alive_line(), ::getpid(), url, socket.native());
  file_.write(text);
  if (::ftruncate(file_.get(), std::ssize(text)) != 0) {
    fail_to("write fairledger.daemon");
  }
}

void Presence::record_alive() const { file_.write(alive_line()); }

}  // namespace fairledger::service
