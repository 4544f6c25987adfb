#include "ledger/import/mesos/values.h"

#include <nlohmann/json.hpp>

#include "allocator/resource_text.h"
#include "ledger/text/time_text.h"

namespace fairledger::mesos {
namespace {

// Masters add doubles up, which leaves sums such as 7.999999999999999 and -1e-13.
void add(Resources& to, const std::string& name, const Json& amount) {
  const Kind kind = parse_kind(name);
  const Json& number = amount.is_object() ? member(amount, "value") : amount;
  if (number.is_number()) {
    to.add(kind, std::min(parse_amount(kind, number.dump()), Amount::max() - to[kind]));
  }
}

std::string kind_of(const Json& resource) {
  const Json& reservations = member(resource, "reservations");
  const std::string role = text(member(reservations.empty() ? resource : reservations.back(), "role"));
  return fmt::format("{}({}){}", text(member(resource, "name")), role.empty() ? "*" : role,
                     resource.contains("revocable") ? "{REV}" : "");
}

std::string bounds_text(const Json& amounts) {
  std::string all;
  for (const auto& [name, amount] : amounts.items()) {
    all += fmt::format("{}:{};", name, (amount.is_object() ? amount.value("value", Json(0)) : amount).dump());
  }
  return all;
}

}  // namespace

const Json& member(const Json& object, const char* key) {
  static const Json null;
  return object.is_object() && object.contains(key) ? object[key] : null;
}

std::string text(const Json& value) {
  const Json& inner = value.is_object() ? member(value, "value") : value;
  return inner.is_null() ? "" : inner.get<std::string>();
}

std::optional<Instant> time(const Json& value) {
  const Json& nanoseconds = member(value, "nanoseconds");
  const Json& number = value.is_object() ? nanoseconds : value;
  if (number.is_null() || number == 0) {
    return std::nullopt;
  }
  return TimeParser().parse((number.is_string() ? text(number) : number.dump()) + (value.is_object() ? "e-9" : ""));
}

Resources resources(const Json& value) {
  Resources all;
  for (const auto& [key, entry] : value.items()) {
    if (value.is_array()) {
      add(all, kind_of(entry), member(entry, "scalar"));
    } else {
      constexpr std::string_view suffix = "_revocable";
      add(all, key.ends_with(suffix) ? key.substr(0, key.size() - suffix.size()) + "{REV}" : key, entry);
    }
  }
  return all;
}

Resources agent_total(const Json& agent) {
  if (agent.contains("agent_info")) {
    return resources(agent.contains("total_resources") ? agent["total_resources"]
                                                       : member(agent["agent_info"], "resources"));
  }
  Resources total = resources(member(agent, "resources"));
  for (const auto& [role, reserved] : member(agent, "reserved_resources").items()) {
    for (const auto& [name, amount] : min(resources(reserved).plain_part(), total)) {
      total -= {{name, amount}};
      total.add(parse_kind(fmt::format("{}({})", name.text(), role)), amount);
    }
  }
  return total;
}

std::optional<PolicyDocument> policy_in(const Json& document) {
  const Json& weights = document.is_array() ? document : member(member(document, "get_weights"), "weight_infos");
  const Json& quota = document.contains("get_quota") ? member(document["get_quota"], "status") : document;
  if (!document.is_array() && !document.contains("get_weights") && !document.contains("get_quota") &&
      !quota.contains("infos") && !quota.contains("configs") && !document.empty()) {
    return std::nullopt;
  }
  Json roles = Json::object();
  for (const Json& weight : weights) {
    roles[text(weight.at("role"))]["weight"] = weight.at("weight");
  }
  for (const Json& info : member(quota, "infos")) {  // in the older form, a guarantee is a limit too
    Json& role = roles[text(info.at("role"))];
    role["limit"] = role["guarantee"] = to_text(resources(member(info, "guarantee")).by_name());
  }
  for (const Json& config : member(quota, "configs")) {
    Json& role = roles[text(config.at("role"))];
    role["guarantee"] = bounds_text(member(config, "guarantees"));
    role["limit"] = bounds_text(member(config, "limits"));
  }
  return PolicyDocument::parse(Json{{"roles", roles}}.dump());
}

}  // namespace fairledger::mesos
