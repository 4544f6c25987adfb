#include "ledger/records/pod_owner.h"

#include <fmt/format.h>
#include <charconv>
#include "allocator/text.h"

namespace fairledger {

PodOwner PodOwner::parse(std::string_view words) {
  PodOwner owner;
  for (const std::string_view word : split(words, " ")) {
    const std::string_view key = word.substr(0, word.find('='));
    const std::string_view value = word.substr(std::min(key.size() + 1, word.size()));
    for (const auto& [name, part] :
         {std::pair("job", &owner.job), {"workload", &owner.workload}, {"gang", &owner.gang}}) {
      *part = key == name ? Name(value) : *part;
    }
    if (key == "gang_size") {
      std::from_chars(value.begin(), value.end(), owner.gang_size);
    }
    owner.is_kueues |= key == "kueue";
  }
  return owner;
}

std::string PodOwner::text() const {
  std::string words;
  for (const auto& [key, name] : {std::pair("job", job), {"workload", workload}, {"gang", gang}}) {
    words += name.empty() ? "" : fmt::format(" {}={}", key, name.text());
  }
  words += gang_size > 0 ? fmt::format(" gang_size={}", gang_size) : "";
  return std::string(trim(words + (is_kueues ? " kueue" : "")));
}

}  // namespace fairledger
