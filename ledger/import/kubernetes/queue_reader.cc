#include <fmt/ranges.h>
#include <simdjson.h>
#include <algorithm>
#include <nlohmann/json.hpp>
#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/import/kubernetes/constraints.h"
#include "ledger/import/kubernetes/kueue_readers.h"
#include "ledger/import/kubernetes/objects/quantities.h"
#include "ledger/import/kubernetes/objects/yaml.h"

namespace fairledger::kubernetes {
namespace {

using Json = nlohmann::json;

// What is as usual is left out, so that a manifest and the server's copy of it are the same.
void put(Json& entry, const char* key, std::string_view value, std::string_view usual = "") {
  if (!value.empty() && value != usual) {
    entry[key] = value;
  }
}

Json names_of_those_set(std::initializer_list<std::pair<std::string_view, bool>> settings) {
  Json names;
  for (const auto& [name, is_set] : settings) {
    if (is_set) {
      names.push_back(name);
    }
  }
  return names;
}

void put_not_modelled(Json& entry, std::initializer_list<std::pair<std::string_view, bool>> settings) {
  if (Json names = names_of_those_set(settings); !names.empty()) {
    entry["notModelled"] = std::move(names);
  }
}

void put_quotas(Json& entry, const Field& flavor) {
  std::map<std::pair<std::string, Kind>, Amount> sums;  // each maker's GPUs are gpus here
  flavor["resources"].for_each_item([&](const Field& resource) {
    const std::string_view name = resource["name"].text();
    if (!resource["nominalQuota"]) {
      refuse("{} of flavor {} has no nominalQuota", quote(name), quote(flavor["name"].text()));
    }
    for (const char* const key : {"nominalQuota", "borrowingLimit", "lendingLimit"}) {
      if (resource[key]) {
        sums[{key, kind_named(name)}] +=
            amount_of(name, within(key, [&] { return parse_quantity(resource[key].number_text()); }), Rounding::up);
      }
    }
  });
  for (const auto& [what, amount] : sums) {
    entry[what.first][std::string(flavor["name"].text())][std::string(what.second.text())] = to_text(amount);
  }
}

Json read_cohort(const Field& spec) {
  Json entry = Json::object();
  for (const std::string_view key : {"cohort", "cohortName", "parent", "parentName"}) {
    put(entry, "cohort", spec[key].text());
  }
  if (const Field weight = spec["fairSharing"]["weight"]) {
    put(entry, "weight", format_decimal(parse_quantity(weight.number_text()), Amount::decimals), "1");
  }
  std::vector<std::string> groups;
  spec["resourceGroups"].for_each_item([&](const Field& group) {
    std::vector<std::string> resources;
    std::vector<std::string_view> flavors;
    group["coveredResources"].for_each_item(
        [&](const Field& name) { resources.emplace_back(kind_named(name.text()).text()); });
    group["flavors"].for_each_item([&](const Field& flavor) {
      flavors.push_back(flavor["name"].text());
      put_quotas(entry, flavor);
    });
    groups.push_back(fmt::format("{}:{}", fmt::join(resources, ","), fmt::join(flavors, ",")));
  });
  put(entry, "resourceGroups", fmt::to_string(fmt::join(groups, ";")));
  return entry;
}

Json read_cluster_queue(const Field& spec) {
  const auto in_v1beta2 = [](std::string_view word) {
    return word == "Borrow" || word == "Preempt" ? "MayStopSearch" : word;
  };
  const Field preemption = spec["preemption"];
  const Field fungibility = spec["flavorFungibility"];
  const Field namespaces = spec["namespaceSelector"];
  Json entry = read_cohort(spec);
  put(entry, "queueingStrategy", spec["queueingStrategy"].text(), "BestEffortFIFO");
  put(entry, "stopPolicy", spec["stopPolicy"].text(), "None");
  put(entry, "withinClusterQueue", preemption["withinClusterQueue"].text(), "Never");
  put(entry, "reclaimWithinCohort", preemption["reclaimWithinCohort"].text(), "Never");
  put(entry, "borrowWithinCohort", preemption["borrowWithinCohort"]["policy"].text(), "Never");
  put(entry, "maxPriorityThreshold", preemption["borrowWithinCohort"]["maxPriorityThreshold"].number_text());
  put(entry, "whenCanBorrow", in_v1beta2(fungibility["whenCanBorrow"].text()), "MayStopSearch");
  put(entry, "whenCanPreempt", in_v1beta2(fungibility["whenCanPreempt"].text()), "TryNextFlavor");
  put(entry, "preference", fungibility["preference"].text(), "BorrowingOverPreemption");
  put_not_modelled(
      entry,
      {{"admission checks, such as MultiKueue",
        spec["admissionChecks"].has_items() || spec["admissionChecksStrategy"]["admissionChecks"].has_items()},
       {"admission fair sharing", spec["admissionScope"]["admissionMode"].text() == "UsageBasedAdmissionFairSharing"},
       {"concurrent admission", static_cast<bool>(spec["concurrentAdmissionPolicy"])},
       {"the evictions of HoldAndDrain", spec["stopPolicy"].text() == "HoldAndDrain"},
       {"a namespaceSelector that is missing, and so admits no namespace", !namespaces},
       {"namespaceSelector", namespaces["matchLabels"] || namespaces["matchExpressions"].has_items()}});
  return entry;
}

Json read_flavor(const Field& spec) {
  Json entry = Json::object();
  put(entry, "nodeLabels", label_words(spec["nodeLabels"]));
  put(entry, "nodeTaints", taint_words(spec["nodeTaints"]));
  put(entry, "tolerations", toleration_words(spec["tolerations"]));
  put_not_modelled(entry, {{"topology-aware scheduling", static_cast<bool>(spec["topologyName"])}});
  return entry;
}

KueueEntries read_configuration(const Field& object) {
  const Field sharing = object["fairSharing"];
  const bool is_v1beta1 = object["apiVersion"].text().ends_with("v1beta1");
  const auto is_on = [&](const Field& feature) {
    return is_v1beta1 ? feature["enable"].flag() : static_cast<bool>(feature);
  };
  Json strategies;
  sharing["preemptionStrategies"].for_each_item([&](const Field& each) { strategies.push_back(each.text()); });
  return {{{"", "fairSharing"}, Json(is_on(sharing)).dump()},
          {{"", "preemptionStrategies"},
           (strategies.empty() ? Json{"LessThanOrEqualToFinalShare", "LessThanInitialShare"} : strategies).dump()},
          {{"", "notModelled"},
           names_of_those_set({{"waitForPodsReady", is_on(object["waitForPodsReady"])},
                               {"admission fair sharing", static_cast<bool>(object["admissionFairSharing"])}})
               .dump()}};
}

std::optional<QueueSettings> read_config_map(const Field& object) {
  const std::string yaml(object["data"]["controller_manager_config.yaml"].text());
  if (yaml.find("config.kueue.x-k8s.io/") == std::string::npos) {
    return std::nullopt;
  }
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(yaml_to_json(yaml)).get(root) != simdjson::SUCCESS) {
    refuse("its Configuration cannot be read");
  }
  return QueueSettings{read_configuration({root, "the Configuration"})};
}

}  // namespace

std::optional<QueueSettings> read_queue_settings(std::string_view kind, const Field& object) {
  if (kind == "ConfigMap") {
    return read_config_map(object);
  }
  if (object["apiVersion"] && object["apiVersion"].text().find("kueue.x-k8s.io/") == std::string_view::npos) {
    return std::nullopt;
  }
  if (kind == "Configuration") {
    return QueueSettings{read_configuration(object)};
  }
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  const std::string name(metadata["name"].text());
  QueueSettings settings{.created = metadata["creationTimestamp"].time().value_or(Instant())};
  if (kind == "ClusterQueue") {
    settings.entries[{"queue", name}] = read_cluster_queue(spec).dump();
    if (const Field status = object["status"]; status["conditions"].has_items()) {
      settings.shows_fair_sharing = static_cast<bool>(status["fairSharing"]);
    }
  } else if (kind == "Cohort") {
    settings.entries[{"cohort", name}] = read_cohort(spec).dump();
  } else if (kind == "ResourceFlavor") {
    settings.entries[{"flavor", name}] = read_flavor(spec).dump();
  } else if (kind == "LocalQueue") {
    settings.entries[{"localQueue",
                      fmt::format("{}/{}", metadata["namespace"] ? metadata["namespace"].text() : "default", name)}] =
        Json(spec["clusterQueue"].text()).dump();
  } else if (kind == "WorkloadPriorityClass") {
    settings.entries[{"priorityClass", name}] = std::to_string(object["value"].integer().value_or(0));
  } else {
    return std::nullopt;
  }
  if (name.empty()) {
    refuse("it has no name");
  }
  metadata["managedFields"].for_each_item([&](const Field& entry) {
    settings.written =
        entry["subresource"] ? settings.written : std::max(settings.written, entry["time"].time().value_or(Instant()));
  });
  // So that a senseless value is refused with its place, and never stops a recorder.
  Policy::from(with_entries({}, settings.entries));
  return settings;
}

}  // namespace fairledger::kubernetes
