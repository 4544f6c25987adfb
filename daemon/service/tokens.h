#pragma once

#include <sys/types.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <vector>

#include "daemon/service/caller.h"

namespace fairledger::service {

// Who may call the daemon. It keeps the digests of secrets, and never the secrets. Any thread may call it.
class Tokens {
 public:
  struct Entry {
    CallerPointer caller;
    std::optional<Digest> secret;
    std::optional<uid_t> unix_user;
  };

  // These replace all entries, or throw and change nothing. No message has a secret in it.
  void read(const std::filesystem::path& toml);
  // One operator, whose secret is all that the file holds. Makes the file if it is missing.
  void read_operator(const std::filesystem::path& file);

  static Digest digest_of(std::string_view secret);
  // Takes the same time whatever the secret is.
  CallerPointer find(const Digest& secret) const;
  // The daemon's own user is an operator.
  CallerPointer find(uid_t user) const;

  std::vector<CallerPointer> callers() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace fairledger::service
