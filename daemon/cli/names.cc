#include "daemon/cli/names.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "allocator/role_path.h"
#include "ledger/import/settings/settings.h"

namespace fairledger::cli {
namespace {

// A setting that has its names right, or that is not about roles, stays as it was typed.
std::string resolved_setting(const std::string& setting, const NameResolver& names) {
  const PolicyDocument given = parse_setting(setting);
  check_setting(given);
  const PolicyDocument resolved = with_resolved_roles(with_resolved_resources(given, names), names);
  if (resolved == given) {
    return setting;
  }
  const std::vector<std::string> settings = resolved.settings();
  return settings.size() == 1 ? settings.front()
                              : fmt::format("roles={}", nlohmann::json::parse(resolved.json()).at("roles").dump());
}

}  // namespace

NameResolver names_of(const Arguments& arguments, const Journal& journal) {
  return {journal, arguments.force ? NameResolver::Unknown::taken : NameResolver::Unknown::refused};
}

Arguments with_known_names(Arguments arguments, const NameResolver& names) {
  const auto resolve = [](std::string_view flag, Arguments::Text& text, const auto& known_as) {
    if (text) {
      text = within(flag, [&] { return std::string(known_as(name_in("it", text)).text()); });
    }
  };
  if (arguments.role && arguments.within.empty()) {
    within("--role", [&] { check_role(*arguments.role); });
    resolve("--role", arguments.role, [&](const Name& name) { return names.role(RoleId(name)); });
  }
  resolve("--user", arguments.user, [&](const Name& name) { return names.user(UserId(name)); });
  resolve("--partition", arguments.partition, [&](const Name& name) { return names.partition(name); });
  resolve("--qos", arguments.qos, [&](const Name& name) { return names.qos(name); });
  if (arguments.resources) {
    std::vector<std::string> resources;
    for (const Kind& name : resources_of(arguments)) {
      resources.emplace_back(within("--resources", [&] { return names.resource(name); }).text());
    }
    arguments.resources = fmt::to_string(fmt::join(resources, ","));
  }
  for (std::string& setting : arguments.settings) {
    setting = arguments.within.empty() ? within("--set", [&] { return resolved_setting(setting, names); }) : setting;
  }
  return arguments;
}

std::vector<Variation> variations_of(const Arguments& arguments, const NameResolver& names) {
  return within("--vary", [&] {
    std::vector<Variation> variations = parse_variations(arguments.variations);
    for (auto& [key, values] : variations) {
      for (std::string& value : values) {
        const std::string setting = resolved_setting(fmt::format("{}={}", key, value), names);
        std::tie(key, value) = split_setting(setting);
      }
    }
    return variations;
  });
}

std::vector<PolicyDocument> with_known_resources(std::vector<PolicyDocument> patches, const NameResolver& names) {
  std::ranges::for_each(patches, [&](PolicyDocument& patch) { patch = with_resolved_resources(patch, names); });
  return patches;
}

}  // namespace fairledger::cli
