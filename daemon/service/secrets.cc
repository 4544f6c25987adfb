#include "daemon/service/secrets.h"

#include <openssl/rand.h>

#include "ledger/import/input/input.h"

namespace fairledger::service {

std::string new_secret() {
  Digest bytes{};
  if (RAND_bytes(bytes.data(), sizeof bytes) != 1) {
    throw Error(Error::Kind::environment, "the system has no randomness to make a secret from");
  }
  return to_hex(bytes);
}

std::string read_private_file(const std::filesystem::path& path) {
  using enum std::filesystem::perms;
  Input input(path);
  if ((std::filesystem::status(path).permissions() & (group_read | group_write | others_read | others_write)) != none) {
    refuse("{}: it holds secrets, and its permissions let others read or write it; run chmod 600 on it", path.native());
  }
  return std::string(input.rest());
}

}  // namespace fairledger::service
