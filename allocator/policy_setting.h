#pragma once

#include <fmt/ranges.h>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>
#include "allocator/error.h"

// For the readers of a policy's tables alone.
namespace fairledger::policy_setting {

using Json = nlohmann::json;

// `key` below `path`, as `--set` spells it.
std::string dotted(std::string_view path, std::string_view key);
std::string scalar_text(const Json& value);

// A value of the policy, which knows its key for messages.
struct Setting {
  const Json& value;
  std::string key;

  template <class Parse>
  auto as(Parse parse) const {
    return within("policy key " + key, [&] { return parse(value); });
  }

  void for_each(const std::function<void(const std::string&, const Setting&)>& visit) const {
    if (!value.is_object()) {
      refuse("policy key {}: expected a table, not {}", key, quote(scalar_text(value)));
    }
    for (const auto& [name, child] : value.items()) {
      visit(name, {child, dotted(key, name)});
    }
  }

  using Readers = std::map<std::string_view, std::function<void(const Setting&)>>;
  void read(const Readers& readers) const {
    for_each([&](const std::string& name, const Setting& child) {
      if (!readers.contains(name)) {
        std::vector<std::string_view> known;
        std::ranges::transform(readers, std::back_inserter(known), &Readers::value_type::first);
        refuse("unknown policy key {}; expected one of {}", child.key, fmt::join(known, ", "));
      }
      readers.at(name)(child);
    });
  }
};

template <class Target, class Parse>
auto into(Target& target, Parse parse) {
  return [&target, parse](const Setting& setting) { target = setting.as(parse); };
}

std::string to_string(const Json& value);
bool to_flag(const Json& value);
// A list, or its items in one text with commas between them.
std::vector<std::string> to_list(const Json& value);

}  // namespace fairledger::policy_setting
