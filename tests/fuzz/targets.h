#pragma once

#include <string>
#include <string_view>

namespace fairledger::test {

// Gives the bytes to one of the parsers that we wrote; inputs/ has a folder for each. Returns false after a clean
// refusal, and lets any other error escape.
bool is_taken(const std::string& target, std::string_view bytes);

}  // namespace fairledger::test
