#include "ledger/import/settings/settings.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "allocator/resource_text.h"
#include "allocator/site/spelling/support.h"
#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/input/nesting.h"
#include "ledger/import/input/toml_file.h"
#include "ledger/import/slurm/site_policy.h"

namespace fairledger {
namespace {

using Json = nlohmann::json;

Json to_json(const toml::node& node) {
  if (const toml::table* const table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) {
      object[std::string(key.str())] = to_json(value);
    }
    return object;
  }
  if (const toml::array* const array = node.as_array()) {
    Json list = Json::array();
    std::transform(array->begin(), array->end(), std::back_inserter(list), to_json);
    return list;
  }
  if (const auto* const real = node.as_floating_point()) {
    // As text, since JSON has no NaN, and null would silently take the key out.
    return std::isfinite(real->get()) ? Json(real->get()) : Json(std::to_string(real->get()));
  }
  if (const auto* const whole = node.as_integer()) {
    return whole->get();
  }
  return node.is_boolean() ? Json(node.value_or(false)) : Json(node.value_or(std::string("a date or a time")));
}

// Where the first of `stops` lies outside quotes.
std::size_t find_unquoted(std::string_view text, char stop) {
  char open = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (open == 0 && text[i] == stop) {
      return i;
    }
    if (open != 0 ? text[i] == open : (text[i] == '"' || text[i] == '\'') && (i == 0 || text[i - 1] == '.')) {
      open = open == 0 ? text[i] : '\0';
    }
  }
  return text.size();
}

std::string_view unquoted(std::string_view text) {
  const bool has_quotes =
      text.size() >= 2 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'');
  return has_quotes ? text.substr(1, text.size() - 2) : text;
}

Json nested_under(std::string_view key, const Json& value, int depth = 0) {
  const std::size_t dot = find_unquoted(key, '.');
  const std::string_view given = unquoted(trim(key.substr(0, dot)));
  const std::string name(depth == 0 && lowercase(given) == "slurm" ? "slurm" : given);
  check_imported_name("a part of the key", name);
  if (depth > 8) {
    refuse("the key is nested too deep");
  }
  return Json::object({{name, dot == key.size() ? value : nested_under(key.substr(dot + 1), value, depth + 1)}});
}

}  // namespace

PolicyDocument read_policy_file(const std::string& path) {
  const Json policy = to_json(read_toml_file(path));
  return within(path, [&] { return PolicyDocument::parse(policy.dump()); });
}

std::pair<std::string_view, std::string_view> split_setting(std::string_view setting) {
  const std::size_t equals = find_unquoted(setting, '=');
  if (equals == setting.size()) {
    refuse("{} is not KEY=VALUE, as in offers.chunk=25%", quote(setting));
  }
  return {trim(setting.substr(0, equals)), trim(setting.substr(equals + 1))};
}

PolicyDocument parse_setting(std::string_view setting) {
  const auto [key, text] = split_setting(setting);
  return within(quote(setting), [key = key, text = text] {
    if (!text.empty()) {
      check_imported_name("the value", text);
    }
    check_json_nesting(text);
    const Json parsed = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    return PolicyDocument::parse(nested_under(key, parsed.is_discarded() ? Json(unquoted(text)) : parsed).dump());
  });
}

void check_setting(const PolicyDocument& patch) {
  Policy::check_keys(patch);
  slurm::resolved_patch({}, patch);
}

PolicyDocument with_settings(PolicyDocument policy, const std::vector<PolicyDocument>& patches) {
  for (const PolicyDocument& patch : patches) {
    policy = policy.patched(slurm::resolved_patch(policy, patch));
  }
  return policy;
}

std::vector<std::string> check_modelled(const PolicyDocument& before, const PolicyDocument& after) {
  std::set<slurm::Unmodelled> gone = slurm::unmodelled_settings(before);
  for (const slurm::Unmodelled& each : slurm::unmodelled_settings(after)) {
    if (gone.erase(each) == 0) {
      refuse("{} is not modelled, so it cannot be set; docs/slurm-scheduler.md lists the settings that are",
             quote(each.setting));
    }
  }
  std::vector<std::string> settings;
  std::ranges::transform(gone, std::back_inserter(settings), &slurm::Unmodelled::setting);
  return settings;
}

PolicyDocument with_resolved_resources(const PolicyDocument& patch, const NameResolver& names) {
  Json json = Json::parse(patch.json());
  if (!json.contains("roles") || !json["roles"].is_object()) {
    return patch;
  }
  for (Json& role : json["roles"]) {
    for (const char* key : {"limit", "guarantee", "unit"}) {
      if (!role.contains(key) || !role[key].is_string()) {
        continue;
      }
      const Ceiling given = parse_ceiling(role[key].get<std::string>());
      Ceiling resolved;
      std::ranges::for_each(given,
                            [&](const Resource& each) { resolved.lower_to(names.limited(each.kind), each.amount); });
      if (!std::ranges::equal(given, resolved, {}, &Resource::kind, &Resource::kind)) {
        std::vector<std::string> entries;
        std::ranges::transform(resolved, std::back_inserter(entries), [](const Resource& each) {
          return fmt::format("{}:{}", each.kind.text(), to_text(each.amount));
        });
        role[key] = fmt::to_string(fmt::join(entries, ";"));
      }
    }
  }
  return PolicyDocument::parse(json.dump());
}

PolicyDocument with_resolved_roles(const PolicyDocument& patch, const NameResolver& names) {
  Json json = Json::parse(patch.json());
  if (!json.contains("roles") || !json["roles"].is_object()) {
    return patch;
  }
  Json roles = Json::object();
  for (const auto& [role, settings] : json["roles"].items()) {
    roles[std::string(names.path(RoleId(role)).text())] = settings;
  }
  json["roles"] = std::move(roles);
  return PolicyDocument::parse(json.dump());
}

PolicyDocument modelled_patch(const PolicyDocument& policy, const PolicyDocument& patch) {
  PolicyDocument resolved = slurm::resolved_patch(policy, patch);
  if (resolved.json().find("\"slurm\"") != std::string::npos) {
    check_modelled(policy, policy.patched(resolved));
  }
  return resolved;
}

}  // namespace fairledger
