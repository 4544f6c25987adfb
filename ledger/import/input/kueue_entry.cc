#include "ledger/import/input/kueue_entry.h"

#include <nlohmann/json.hpp>

namespace fairledger {
namespace {

using Json = nlohmann::json;

}  // namespace

PolicyDocument with_entries(const PolicyDocument& policy, const KueueEntries& entries) {
  Json all = Json::parse(policy.json());
  for (const auto& [key, json] : entries) {
    Json& table = key.table.empty() ? all["kueue"] : all["kueue"][key.table];
    table[key.name] = Json::parse(json);
    if (json == "null") {
      table.erase(key.name);
    }
  }
  return PolicyDocument::parse(all.dump());
}

KueueEntries entries_in(const PolicyDocument& policy) {
  KueueEntries entries;
  const Json all = Json::parse(policy.json()).value("kueue", Json::object());
  for (const auto& [key, value] : all.items()) {
    if (!value.is_object()) {
      entries[{"", key}] = value.dump();
      continue;
    }
    for (const auto& [name, entry] : value.items()) {
      entries[{key, name}] = entry.dump();
    }
  }
  return entries;
}

KueueEntries with_fair_sharing(KueueEntries entries, std::optional<bool> as_shown, const KueueEntries& known) {
  if (const KueueKey strategies{"", "preemptionStrategies"};
      as_shown && !known.contains(strategies) && !entries.contains(strategies)) {
    entries[{"", "fairSharing"}] = *as_shown ? "true" : "false";
  }
  return entries;
}

PolicyDocument kueue_scheduler_patch() { return PolicyDocument::parse(R"({"queue": {"scheduler": "kueue"}})"); }

}  // namespace fairledger
