#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "allocator/time.h"
#include "ledger/os/descriptor.h"

namespace fairledger::service {

// The file `fairledger.daemon` in a ledger's folder. Its lock keeps a second daemon out. Its text says where the
// daemon listens, and when it was last alive, which an idle journal does not show.
class Presence {
 public:
  // Refuses a ledger that another daemon serves.
  explicit Presence(const std::filesystem::path& ledger);

  // Nothing unless a daemon serves that ledger now.
  static std::optional<std::filesystem::path> socket_of_daemon(const std::filesystem::path& ledger);

  // Of the daemon before this one.
  std::optional<Instant> last_alive() const { return last_alive_; }
  void announce(const std::string& url, const std::filesystem::path& socket);
  void record_alive() const;

 private:
  Descriptor file_;
  std::optional<Instant> last_alive_;
};

}  // namespace fairledger::service
