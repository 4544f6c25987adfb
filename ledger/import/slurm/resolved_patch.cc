// What-ifs in the site's own words.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "allocator/site/spelling/keys.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/slurm/site_policy.h"
#include "ledger/text/time_text.h"

namespace fairledger::slurm {
namespace {

using Json = nlohmann::json;

std::string text_of(const Json& value) {
  if (!value.is_array()) {
    return value.is_string() ? value.get<std::string>() : value.dump();
  }
  std::vector<std::string> parts;
  std::ranges::transform(value, std::back_inserter(parts), text_of);
  return fmt::to_string(fmt::join(parts, ","));
}

const Json& table_at(const Json& table, const std::string& key) {
  static const Json none = Json::object();
  const auto found = table.find(key);
  return found != table.end() && found->is_object() ? *found : none;
}

// The entry's own spelling, if there is one in any letter case.
std::string known_name(const Json& entries, const std::string& name) {
  for (const auto& [known, entry] : entries.items()) {
    if (!entries.contains(name) && lowercase(known) == lowercase(name)) {
      return known;
    }
  }
  return name;
}

// `words`, with the options of a table such as {"bf_window": 60} in place of their namesakes.
std::string with_options(const std::string& words, const Json& options) {
  std::map<std::string, std::string> by_name;
  for (const std::string_view word : split(words, ",")) {
    by_name[std::string(word.substr(0, word.find('=')))] = word;
  }
  for (const auto& [name, value] : options.items()) {
    const bool is_off = value.is_null() || value == false;
    by_name[lowercase(name)] = is_off ? "" : name + (value == true ? "" : "=" + text_of(value));
  }
  std::string text;
  std::ranges::for_each(by_name, [&](const auto& entry) { text += entry.second + ","; });
  return text;
}

// As sacctmgr does, a list of TRES changes only those that it names.
std::string merged_tres(const std::string& before, const std::string& change) {
  Ceiling limits = parse_tres_limits(change);
  for (const auto& [kind, amount] : parse_tres_limits(before)) {
    const auto names_it = [&kind = kind](std::string_view entry) {
      return kind_of_tres(entry.substr(0, entry.find('='))) == kind;
    };
    if (std::ranges::none_of(split(change, ","), names_it)) {
      limits.lower_to(kind, amount);
    }
  }
  return tres_text(limits);
}

Json resolved_value(const Key& key, Scope scope, const Json& value, const std::string& before) {
  if (value.is_object() && key.type != Key::Type::words) {
    refuse("expected a value, and not a table");
  }
  std::string text = value.is_object() ? with_options(before, value) : text_of(value);
  if (value.is_null() || (is_unset(text) && key.name != "AccountingStorageEnforce")) {
    return nullptr;
  }
  if (key.type == Key::Type::tres) {
    text = merged_tres(before, text);
  } else if (scope == Scope::reservation && key.type == Key::Type::count) {
    text =
        std::to_string(std::chrono::floor<std::chrono::seconds>(TimeParser().parse(text).time_since_epoch()).count());
  }
  text = canonical_value(key, text);
  return text.empty() || text == key.usual ? Json() : Json(text);
}

Json resolved_table(const Json& patch, const Json& current, Scope scope, const std::string& path) {
  if (!patch.is_object()) {
    refuse("policy key {}: expected a table, not {}", path, quote(text_of(patch)));
  }
  Json resolved = Json::object();
  for (const auto& [name, value] : patch.items()) {
    const std::string word = lowercase(name);
    const std::optional<Scope> below = scope_below(scope, word);
    if (!below) {
      const Key& key = known_key(scope, name, path);
      const std::string own(key.name);
      resolved[own] = within(fmt::format("policy key {}.{}", path, own), [&, &value = value] {
        return resolved_value(key, scope, value, text_of(current.value(own, Json(""))));
      });
      continue;
    }
    if (!value.is_object() && !value.is_null()) {
      refuse("policy key {}.{}: expected {}.NAME.KEY=VALUE", path, word, word);
    }
    const Json& entries = table_at(current, word);
    resolved[word] = value.is_null() ? Json() : Json::object();
    for (const auto& [given, settings] : value.items()) {
      const std::string entry = known_name(entries, *below == Scope::qos ? lowercase(given) : given);
      // A partition that is unknown would take jobs on all nodes.
      const Json gone = *below == Scope::partition ? Json{{"State", "inactive"}} : Json();
      resolved[word][entry] = settings.is_null() ? gone
                                                 : resolved_table(settings, table_at(entries, entry), *below,
                                                                  fmt::format("{}.{}.{}", path, word, entry));
    }
  }
  return resolved;
}

// sacctmgr lists an inherited limit as each association's own. So those that had the old value get the new one.
void hand_down(Json& association, const std::string& key, const Json& old_value, const Json& value) {
  if (association.value(key, Json()) != old_value || old_value.is_null()) {
    return;
  }
  association.merge_patch({{key, value}});
  for (const char* table : {"user", "partition"}) {
    if (association.contains(table)) {
      std::ranges::for_each(association[table], [&](Json& child) { hand_down(child, key, old_value, value); });
    }
  }
}

void hand_down_from(Json& accounts, const std::string& name, const std::string& key, const Json& old_value,
                    const Json& value) {
  if (!accounts.contains(name) || old_value.is_null() || old_value == value ||
      accounts[name].value(key, Json()) != old_value) {
    return;
  }
  hand_down(accounts[name], key, old_value, value);
  for (const auto& [other, account] : accounts.items()) {
    if (account.value("Parent", "root") == name) {
      hand_down_from(accounts, other, key, old_value, value);
    }
  }
}

Json changed_accounts(const Json& before, const Json& changes) {
  Json accounts = before;
  for (const auto& [name, settings] : changes.items()) {
    for (const auto& [key, value] : settings.items()) {
      if (key.starts_with("Max") || key == "QOS" || key == "DefaultQOS" || key == "Priority") {
        hand_down_from(accounts, name, key, table_at(before, name).value(key, Json()), value);
      }
    }
  }
  accounts.merge_patch(changes);
  return accounts;
}

// A role's limit is its account's GrpTRES, as far as that is of resources that are shared out.
void take_role_limits(const Json& roles, Json& accounts) {
  for (const auto& [role, settings] : roles.items()) {
    const std::string name(own_name_of(role));
    if (!accounts.contains(name) || !settings.is_object() || !settings.contains("limit")) {
      continue;
    }
    Ceiling limits = settings["limit"].is_null() ? Ceiling() : parse_ceiling(text_of(settings["limit"]));
    for (const auto& [kind, amount] : parse_tres_limits(accounts[name].value("GrpTRES", ""))) {
      if (!is_shared_out(kind)) {
        limits.lower_to(kind, amount);
      }
    }
    accounts[name].merge_patch({{"GrpTRES", limits.empty() ? Json() : Json(tres_text(limits))}});
  }
}

}  // namespace

PolicyDocument resolved_patch(const PolicyDocument& policy, const PolicyDocument& patch) {
  Json whole = Json::parse(patch.json());
  const bool has_slurms = whole.contains("slurm") && !whole["slurm"].is_null();
  if (!has_slurms && (patch.json().find("\"limit\"") == std::string::npos || whole.contains("slurm"))) {
    return patch;
  }
  const Json current = Json::parse(policy.json()).value("slurm", Json::object());
  Json resolved = has_slurms ? resolved_table(whole["slurm"], current, Scope::cluster, "slurm") : Json::object();
  const Json& before = table_at(current, "account");
  const bool drops_accounts = resolved.contains("account") && resolved["account"].is_null();
  Json accounts = drops_accounts ? Json::object() : changed_accounts(before, table_at(resolved, "account"));
  take_role_limits(table_at(whole, "roles"), accounts);
  resolved.erase("account");
  whole.erase("slurm");
  if (!resolved.empty()) {
    whole["slurm"] = resolved;
  }
  PolicyDocument rest = PolicyDocument::parse(whole.dump());
  if (accounts == before) {
    return rest;
  }
  return policy.patch_to(policy.patched(patch_between({{"account", before}}, {{"account", accounts}})).patched(rest));
}

}  // namespace fairledger::slurm
