#include "allocator/error.h"

#include <fmt/format.h>

namespace fairledger {

Error Error::at(std::string_view place) const { return {kind_, fmt::format("{}: {}", place, what())}; }

void report_bug(const char* expectation, std::source_location where) {
  throw Error(Error::Kind::bug,
              fmt::format("internal error in {}: expected that {}", where.function_name(), expectation));
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 100;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace fairledger
