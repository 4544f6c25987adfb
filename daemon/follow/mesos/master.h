#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "allocator/time.h"

namespace fairledger::mesos {

// Where a master's v1 operator API is, and the credentials for it.
struct Master {
  // `credentials` may be empty. It holds {"principal": ..., "secret": ...}, or those two with a space between them.
  static Master at(const std::string& url, const std::filesystem::path& credentials);

  std::string url;  // with no credentials in it
  std::string principal;
  std::string secret;
};

// One call of that API, which follows a redirect to the leader. Any failure throws an `environment` Error.
class Call {
 public:
  Call(const Master& master, std::string_view type);
  ~Call();

  // The whole reply.
  std::string reply(Duration patience, const std::stop_token& stop);
  // The next message of a RecordIO stream, or nothing if none comes within a fifth of a second.
  std::optional<std::string> next_message();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace fairledger::mesos
