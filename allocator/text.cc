#include "allocator/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

namespace fairledger {
namespace {

absl::string_view to_absl(std::string_view text) { return {text.data(), text.size()}; }
std::string_view to_std(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string_view trim(std::string_view text) { return to_std(absl::StripAsciiWhitespace(to_absl(text))); }

std::string lowercase(std::string_view text) { return absl::AsciiStrToLower(to_absl(text)); }

std::string uppercase(std::string_view text) { return absl::AsciiStrToUpper(to_absl(text)); }

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (const auto part : absl::StrSplit(to_absl(text), absl::ByAnyChar(to_absl(separators)), absl::SkipWhitespace())) {
    parts.push_back(trim(to_std(part)));
  }
  return parts;
}

}  // namespace fairledger
