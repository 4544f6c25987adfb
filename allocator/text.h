#pragma once

#include <string>
#include <string_view>
#include <vector>

// Abseil's string helpers for std::string_view, which Debian's build of it does not take.
namespace fairledger {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);

// The parts of `text` between any of `separators`, trimmed, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

}  // namespace fairledger
