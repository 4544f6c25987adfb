#include "daemon/render/reports/kueue_line.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <nlohmann/json.hpp>
#include "allocator/resource_text.h"
#include "allocator/site/kueue/rules.h"
#include "allocator/text.h"
#include "daemon/render/formats/view.h"

namespace fairledger::render {
namespace {

using Json = nlohmann::ordered_json;

// Lists go by their places, so the patch first tests that the flavor is still there. Null if the quota is unknown.
Json quota_patch(const kueue::Cohort& member, const std::vector<std::string>& path, std::string_view value) {
  const Kind kind = parse_kind(path[4]);
  for (std::size_t index = 0; index < member.groups.size(); ++index) {
    const auto& [resources, flavors] = member.groups[index];
    const auto flavor = std::ranges::find(flavors, Name(path[3]));
    const auto resource = std::ranges::find(resources, kind);
    if (flavor == flavors.end() || resource == resources.end()) {
      continue;
    }
    const std::string place = fmt::format("/spec/resourceGroups/{}/flavors/{}", index, flavor - flavors.begin());
    const std::string key = lowercase(path[2]);
    Json change{
        {"op", value == "null" ? "remove" : "add"},
        {"path", fmt::format("{}/resources/{}/{}", place, resource - resources.begin(),
                             key == "nominalquota" ? "nominalQuota"
                                                   : (key == "lendinglimit" ? "lendingLimit" : "borrowingLimit"))}};
    if (value != "null") {
      change["value"] = to_text(parse_amount(kind, value)) + (kind.is_in_bytes() ? "Mi" : "");
    }
    return Json::array({Json{{"op", "test"}, {"path", place + "/name"}, {"value", path[3]}}, change});
  }
  return nullptr;
}

// Null if no field of the object has it.
Json field_patch(const std::string& table, const std::string& key, std::string_view value) {
  static const std::map<std::string, std::string> places{
      {"weight", "/fairSharing/weight"},
      {"queueingstrategy", "/queueingStrategy"},
      {"stoppolicy", "/stopPolicy"},
      {"withinclusterqueue", "/preemption/withinClusterQueue"},
      {"reclaimwithincohort", "/preemption/reclaimWithinCohort"},
      {"borrowwithincohort", "/preemption/borrowWithinCohort/policy"},
      {"maxprioritythreshold", "/preemption/borrowWithinCohort/maxPriorityThreshold"},
      {"whencanborrow", "/flavorFungibility/whenCanBorrow"},
      {"whencanpreempt", "/flavorFungibility/whenCanPreempt"},
      {"preference", "/flavorFungibility/preference"}};
  Json patch;
  if (places.contains(key) || key == "cohort") {
    const std::string place = key == "cohort" ? (table == "queue" ? "/cohortName" : "/parentName") : places.at(key);
    patch[Json::json_pointer("/spec" + place)] =
        value == "null" || key == "maxprioritythreshold" ? Json::parse(value) : Json(value);
  }
  return patch;
}

}  // namespace

std::string kueue_line(const std::vector<std::string>& path, std::string_view value, const PolicyDocument& policy) {
  const std::string table = lowercase(path.front());
  const std::shared_ptr<const kueue::Rules> rules = Policy::from(policy).kueue;
  Json patch;
  if (const Name name(path.size() == 5 ? path[1] : "");
      rules != nullptr && table == "queue" && rules->queues.contains(name)) {
    patch = quota_patch(rules->queues.at(name), path, value);
  } else if (rules != nullptr && table == "cohort" && rules->cohorts.contains(name)) {
    patch = quota_patch(rules->cohorts.at(name), path, value);
  } else if (path.size() == 3 && (table == "queue" || table == "cohort")) {
    patch = field_patch(table, lowercase(path[2]), value);
  } else if (path.size() == 2 && table == "priorityclass") {
    patch = {{"value", Json::parse(value)}};
  }
  if (patch.is_null()) {
    return fmt::format("# set {} to {} in Kueue's {}", fmt::join(path, "."), value,
                       path.size() == 1 ? "Configuration" : "objects");
  }
  return fmt::format("kubectl patch {} {} --type={} -p {}",
                     table == "queue" ? "clusterqueue" : (table == "cohort" ? "cohort" : "workloadpriorityclass"),
                     shell_word(path[1]), patch.is_array() ? "json" : "merge", shell_word(patch.dump()));
}

}  // namespace fairledger::render
