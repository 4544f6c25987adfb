#include "ledger/import/kubernetes/object_reader.h"

#include "allocator/text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/kubernetes/constraints.h"
#include "ledger/import/kubernetes/kueue_readers.h"
#include "ledger/import/kubernetes/metering/device_reader.h"
#include "ledger/import/kubernetes/metering/gpu_names.h"
#include "ledger/import/kubernetes/metering/gpu_sharing.h"
#include "ledger/import/kubernetes/objects/quantities.h"
#include "ledger/import/kubernetes/owners.h"
#include "ledger/import/kubernetes/pod_reader.h"
#include "ledger/text/time_text.h"

namespace fairledger::kubernetes {
namespace {

Node read_node(const Field& object) {
  const Field metadata = object["metadata"];
  Quantities allocatable = quantities_in(object["status"]["allocatable"]);
  const Amount most_pods = amount_of("pods", allocatable["pods"], Rounding::down);
  std::erase_if(allocatable, [](const auto& entry) {
    return entry.first == "pods" || entry.first.starts_with("attachable-volumes-");
  });
  const Resources resources = resources_of(allocatable, Rounding::down);
  std::vector<std::string> labels = gpu_labels_of(object, resources);
  if (const std::string_view vendor = gpu_vendor_in(allocatable); !vendor.empty()) {
    labels.push_back(fmt::format("{}={}", gpu_vendor_label, vendor));
  }
  const Field ready = object["status"]["conditions"].item_with("type", "Ready");
  const bool is_silent = ready && lowercase(ready["status"].text()) != "true";
  Node node{.name = imported<AgentId>("name", metadata["name"].text()),
            .labels_when_well = labels_of(object, labels, /*with_conditions=*/false),
            .most_pods = most_pods,
            .created = metadata["creationTimestamp"].time().value_or(Instant()),
            .latest = last_write_in(metadata),
            .readiness_changed = ready["lastTransitionTime"].time().value_or(Instant())};
  if (is_silent) {
    labels.push_back(
        fmt::format("{}={}", node_labels::silent_since, format_seconds(node.readiness_changed.time_since_epoch())));
  }
  node.state = {resources, is_silent || object["spec"]["unschedulable"].flag(),
                labels_of(object, labels, /*with_conditions=*/true)};
  object["spec"]["taints"].for_each_item([&](const Field& taint) {
    node.changed = std::max(node.changed, taint["timeAdded"].time().value_or(Instant()));
  });
  node.latest = std::max(node.latest, node.changed);
  object["status"]["conditions"].for_each_item([&](const Field& condition) {
    for (const std::string_view key : {"lastHeartbeatTime", "lastTransitionTime"}) {
      node.latest = std::max(node.latest, condition[key].time().value_or(Instant()));
    }
  });
  if (is_silent && node.readiness_changed != Instant()) {
    node.changed = node.readiness_changed;
  }
  node.changed = node.changed == Instant() ? node.latest : node.changed;
  return node;
}

Namespace read_namespace(const Field& metadata, const Payers& payers) {
  Namespace space{imported<NamespaceId>("name", metadata["name"].text()), std::string(metadata["uid"].text())};
  metadata["labels"].for_each_member([&](std::string_view key, const Field& value) {
    if (const std::optional<Name> word = payers.namespace_word(key, value.text())) {
      space.labels.emplace(key, *word);
    }
  });
  space.all_labels = labels_of(metadata);
  return space;
}

Quota read_quota(const Field& object) {
  constexpr std::string_view prefix = "requests.";
  const Field metadata = object["metadata"];
  const Field spec = object["spec"];
  Quota quota{imported<NamespaceId>("namespace", metadata["namespace"].text()),
              Name(metadata["name"].text()),
              {},
              metadata["creationTimestamp"].time().value_or(Instant()),
              last_write_in(metadata)};
  if (spec["scopes"].has_items() || spec["scopeSelector"]) {
    return quota;
  }
  Amount gpus;
  bool bounds_gpus = false;
  for (const auto& [key, count] : quantities_in(spec["hard"])) {
    const std::string_view name = key.substr(key.starts_with(prefix) ? prefix.size() : 0);
    const bool is_standard =
        name == "cpu" || name == "memory" || name == "ephemeral-storage" || name.starts_with("hugepages-");
    if (!is_standard && (name == key || name.find('/') == std::string_view::npos)) {
      continue;
    }
    if (const Kind kind = kind_named(name); kind == Kind::gpus()) {
      gpus += amount_of(name, count, Rounding::up);  // each maker's are bounded apart
      bounds_gpus = true;
    } else {
      quota.limit.lower_to(kind, amount_of(name, count, Rounding::up));
    }
  }
  if (bounds_gpus) {
    quota.limit.lower_to(Kind::gpus(), gpus);
  }
  return quota;
}

VolumeClaim read_volume_claim(const Field& object) {
  const Field metadata = object["metadata"];
  const bool is_bound = object["status"]["phase"].text() == "Bound" && !metadata["deletionTimestamp"];
  VolumeClaim claim{NamespaceId(metadata["namespace"].text()), Name(metadata["name"].text()),
                    Name(is_bound ? object["spec"]["volumeName"].text() : "")};
  object["spec"]["accessModes"].for_each_item(
      [&](const Field& mode) { claim.is_for_one_pod |= mode.text() == "ReadWriteOncePod"; });
  return claim;
}

// The items of the API's own lists do not say what they are.
std::string_view kind_of(const Field& object) {
  const Field spec = object["spec"];
  const Field status = object["status"];
  if (object["kind"]) {
    return object["kind"].text();
  }
  if (spec["containers"]) {
    return "Pod";
  }
  if (status["allocatable"] || status["nodeInfo"]) {
    return "Node";
  }
  if (spec["hard"]) {
    return "ResourceQuota";
  }
  if (spec["pool"] || spec["devices"]) {
    return spec["pool"] ? "ResourceSlice" : "ResourceClaim";
  }
  if (spec["accessModes"]) {
    return spec["capacity"] ? "PersistentVolume" : "PersistentVolumeClaim";
  }
  return status["phase"].text() == "Active" || status["phase"].text() == "Terminating" ? "Namespace" : "";
}

void read_object(const Field& object, const Payers& payers, Message& message) {
  const std::string_view kind = kind_of(object);
  try {
    if (kind == "Pod") {
      message.object = read_pod(object, payers);
    } else if (kind == "Node") {
      message.object = read_node(object);
    } else if (kind == "Namespace") {
      message.object = read_namespace(object["metadata"], payers);
    } else if (kind == "ResourceQuota") {
      message.object = read_quota(object);
    } else if (kind == "ResourceSlice") {
      message.object = read_slice(object);
    } else if (kind == "ResourceClaim") {
      message.object = read_claim(object);
    } else if (kind == "PersistentVolume") {
      message.object = Volume{Name(object["metadata"]["name"].text()), constraints_of_volume(object)};
    } else if (kind == "PersistentVolumeClaim") {
      message.object = read_volume_claim(object);
    } else if (kind == "Status") {
      message.object = Failure{object["code"].integer().value_or(0), std::string(object["message"].text())};
    } else if (kind == "Workload" && object["apiVersion"].text().starts_with(kueue_prefix)) {
      message.object = read_workload(object, payers);
    } else if (std::optional<QueueSettings> settings = read_queue_settings(kind, object)) {
      message.object = *std::move(settings);
    } else {
      message.object = OtherObject{std::string(kind)};
    }
  } catch (const Error& error) {
    throw error.at(fmt::format("{} {}", kind, quote(object["metadata"]["name"].text())));
  }
}

Message::Change change_named(std::string_view type) {
  constexpr std::array<std::string_view, 5> types{"ERROR", "ADDED", "MODIFIED", "DELETED", "BOOKMARK"};
  const auto* const found = std::ranges::find(types, type);
  if (found == types.end()) {
    refuse("{} is no type of a watch's event", quote(type));
  }
  return static_cast<Message::Change>(found - types.begin());
}

}  // namespace

struct ObjectReader::Parser : simdjson::dom::parser {};

ObjectReader::ObjectReader(Payers payers, bool is_for_queues)
    : payers_(std::move(payers)), is_for_queues_(is_for_queues), parser_(std::make_unique<Parser>()) {}
ObjectReader::~ObjectReader() = default;

Message ObjectReader::read(Part part, std::string_view json) {
  simdjson::dom::element root;
  if (const simdjson::error_code error = parser_->parse(json.data(), json.size()).get(root)) {
    refuse("this is not valid JSON: {}", simdjson::error_message(error));
  }
  Message message;
  Field object(root, "the document");
  if (const Field event = object["event"]; event && object["at"]) {
    message.arrival = within("at", [&] { return TimeParser().parse(object["at"].number_text()); });
    object = event;
  }
  if (object["type"] && object["object"]) {
    message.change = change_named(object["type"].text());
    object = object["object"];
  }
  message.version = object["metadata"]["resourceVersion"].text();
  if (part == Part::list_end) {
    if (!object["kind"] && object["apiVersion"]) {
      refuse("the list has no kind, which kubectl writes last, so it is cut short");
    }
    message.object = ListEnd{std::string(object["metadata"]["continue"].text())};
  } else if (is_for_queues_ && (kind_of(object) == "Pod" || kind_of(object) == "Workload")) {
    message.object = OtherObject();
  } else if (message.change != Message::Change::bookmark) {
    read_object(object, payers_, message);
  }
  return message;
}

}  // namespace fairledger::kubernetes
