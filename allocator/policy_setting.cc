#include "allocator/policy_setting.h"

#include <algorithm>
#include "allocator/text.h"

namespace fairledger::policy_setting {

std::string dotted(std::string_view path, std::string_view key) {
  const bool bare =
      !key.empty() && key.find_first_of(". =\"'") == std::string_view::npos && quote(key).size() == key.size() + 2;
  return fmt::format("{}{}{}", path, path.empty() ? "" : ".", bare ? std::string(key) : quote(key));
}

std::string scalar_text(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

std::string to_string(const Json& value) {
  if (!value.is_string()) {
    refuse("expected text, not {}", quote(value.dump()));
  }
  return value.get<std::string>();
}

bool to_flag(const Json& value) {
  if (!value.is_boolean()) {
    refuse("expected true or false, not {}", quote(scalar_text(value)));
  }
  return value.get<bool>();
}

std::vector<std::string> to_list(const Json& value) {
  std::vector<std::string> items;
  if (value.is_array()) {
    std::ranges::transform(value, std::back_inserter(items), to_string);
    return items;
  }
  const std::string text = to_string(value);
  for (const std::string_view item : split(text, ",")) {
    items.emplace_back(item);
  }
  return items;
}

}  // namespace fairledger::policy_setting
