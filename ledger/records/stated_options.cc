#include "ledger/records/stated_options.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "allocator/text.h"

namespace fairledger {

StatedOptions StatedOptions::parse(std::string_view words) {
  StatedOptions options;
  for (const std::string_view word : split(words, " ")) {
    const std::size_t equals = std::min(word.find('='), word.size());
    options.take(word.substr(0, equals), word.substr(std::min(equals + 1, word.size())));
  }
  return options;
}

void StatedOptions::take(std::string_view key, std::string_view value) {
  const auto is_list_of = [&](auto is_allowed) {
    return value.size() <= max_name_bytes && std::ranges::all_of(value, [&](unsigned char letter) {
             return is_allowed(letter) || letter == ',' || letter == '_';
           });
  };
  std::int32_t number = 0;
  const bool is_number = absl::SimpleAtoi(std::string(value), &number);
  is_exclusive |= key == "exclusive";
  has_memory_per_cpu |= key == "mem_per_cpu";
  if (key == "nice" && is_number) {
    nice = number;
  } else if (key == "array_limit" && is_number && number > 0) {
    array_limit = number;
  } else if (key == "partitions" &&
             is_list_of([](int letter) { return std::isalnum(letter) != 0 || letter == '-' || letter == '.'; })) {
    partitions = value;
  } else if (key == "after" && is_list_of([](int letter) { return std::isdigit(letter) != 0; })) {
    after = value;
  }
}

void StatedOptions::complete_from(const StatedOptions& other) {
  is_exclusive |= other.is_exclusive;
  has_memory_per_cpu |= other.has_memory_per_cpu;
  nice = nice ? nice : other.nice;
  partitions = partitions.empty() ? other.partitions : partitions;
  after = other.after.size() > after.size() ? other.after : after;  // the queue lists only those that still run
  array_limit = array_limit == 0 ? other.array_limit : array_limit;
}

std::string StatedOptions::text() const {
  std::vector<std::string> words{
      is_exclusive ? "exclusive" : "",           has_memory_per_cpu ? "mem_per_cpu" : "",
      nice ? fmt::format("nice={}", *nice) : "", partitions.empty() ? "" : "partitions=" + partitions,
      after.empty() ? "" : "after=" + after,     array_limit == 0 ? "" : fmt::format("array_limit={}", array_limit)};
  std::erase(words, "");
  return fmt::to_string(fmt::join(words, " "));
}

}  // namespace fairledger
