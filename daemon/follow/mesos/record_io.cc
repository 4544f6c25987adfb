#include "daemon/follow/mesos/record_io.h"

#include <algorithm>
#include <charconv>

#include "allocator/error.h"

namespace fairledger::mesos {

std::optional<std::string> take_record(std::string& bytes) {
  constexpr std::size_t longest_length = 20;
  bytes.erase(0, bytes.find_first_not_of("\r\n"));
  const std::string_view line = std::string_view(bytes).substr(0, std::min(bytes.find('\n'), longest_length));
  if (line.size() == bytes.size()) {
    return std::nullopt;
  }
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), size);
  if (error != std::errc() || *end != '\n' || size > max_message_bytes) {
    throw Error(Error::Kind::environment,
                fmt::format("the stream is not RecordIO of messages up to {} bytes", max_message_bytes));
  }
  if (bytes.size() <= line.size() + size) {
    return std::nullopt;
  }
  std::string message = bytes.substr(line.size() + 1, size);
  bytes.erase(0, line.size() + 1 + size);
  return message;
}

}  // namespace fairledger::mesos
