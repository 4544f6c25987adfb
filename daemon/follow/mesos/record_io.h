#pragma once

#include <optional>
#include <string>

namespace fairledger::mesos {

constexpr std::size_t max_message_bytes = std::size_t{1} << 30U;

// Takes the first message out of what has come of a RecordIO stream, if it is whole. A message comes after its length
// in bytes, which is on a line of its own. Anything else throws an `environment` Error.
std::optional<std::string> take_record(std::string& bytes);

}  // namespace fairledger::mesos
