#include "ledger/import/kubernetes/constraints.h"

#include <fmt/format.h>

#include <set>

#include "allocator/text.h"
#include "ledger/import/kubernetes/pod_request.h"

namespace fairledger::kubernetes {
namespace {

constexpr std::string_view condition_prefix = "node.kubernetes.io/";

// The API server allows few characters in labels and taints, but does not check every selector.
std::string word_of(std::string_view text) {
  std::string word;
  for (const char byte : text) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(byte)) != 0 ||
                          std::string_view("-_./").find(byte) != std::string_view::npos;
    word += is_plain ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return word;
}

std::string joined(const std::set<std::string>& words) { return fmt::to_string(fmt::join(words, " ")); }

std::string requirement_of(const std::string& key, const Field& expression) {
  std::vector<std::string> values;
  expression["values"].for_each_item([&](const Field& value) { values.push_back(word_of(value.text())); });
  const std::string_view test = expression["operator"].text();
  if (key.empty()) {
    return std::string(no_node);
  }
  if (test == "Exists" || test == "DoesNotExist") {
    return (test == "Exists" ? "" : "!") + key;
  }
  if ((test == "In" || test == "NotIn") && !values.empty()) {
    return fmt::format("{}{}{}", key, test == "In" ? "=" : "!=", fmt::join(values, ","));
  }
  if ((test == "Gt" || test == "Lt") && values.size() == 1) {
    return fmt::format("{}{}{}", key, test == "Gt" ? '>' : '<', values.front());
  }
  return std::string(no_node);
}

void add_labels(std::set<std::string>& words, const Field& labels) {
  labels.for_each_member(
      [&](std::string_view key, const Field& value) { words.insert(word_of(key) + "=" + word_of(value.text())); });
}

void add_expressions(std::set<std::string>& words, const Field& selector) {
  selector["matchExpressions"].for_each_item(
      [&](const Field& expression) { words.insert(requirement_of(word_of(expression["key"].text()), expression)); });
}

// The name keeps them from being empty, which would match every selector.
std::set<std::string> name_and_labels(const Field& metadata) {
  std::set<std::string> words{fmt::format("{}={}", name_label, word_of(metadata["name"].text()))};
  add_labels(words, metadata["labels"]);
  return words;
}

NodeConstraints selector_of(const Field& selector) {
  std::set<std::string> words;
  add_labels(words, selector["matchLabels"]);
  add_expressions(words, selector);
  return NodeConstraints(joined(words));
}

std::string alternative_of(const Field& term) {
  std::set<std::string> words;
  add_expressions(words, term);
  term["matchFields"].for_each_item([&](const Field& expression) {
    words.insert(
        requirement_of(std::string(expression["key"].text() == "metadata.name" ? name_label : ""), expression));
  });
  return words.empty() ? std::string(no_node) : joined(words);
}

void add_toleration(std::set<std::string>& words, const Field& toleration) {
  const std::string_view test = toleration["operator"].text();
  const std::string_view effect = toleration["effect"].text();
  if ((test.empty() || test == "Equal" || test == "Exists") && effect != "PreferNoSchedule") {
    words.insert(fmt::format("~{}{}{}{}", word_of(toleration["key"].text()),
                             test == "Exists" ? "" : "=" + word_of(toleration["value"].text()),
                             effect.empty() ? "" : ":", word_of(effect)));
  }
}

void add_taint(std::set<std::string>& words, const Field& taint) {
  if (const std::string_view effect = taint["effect"].text(); effect != "PreferNoSchedule") {
    words.insert(
        fmt::format("~{}={}:{}", word_of(taint["key"].text()), word_of(taint["value"].text()), word_of(effect)));
  }
}

void add_ports(std::set<std::string>& words, const Field& container) {
  container["ports"].for_each_item([&](const Field& port) {
    const std::string_view address = port["hostIP"].text();
    if (const std::int64_t number = port["hostPort"].integer().value_or(0); number > 0) {
      words.insert(fmt::format("#{}/{}{}", port["protocol"] ? word_of(port["protocol"].text()) : "TCP", number,
                               address.empty() || address == "0.0.0.0" ? "" : "@" + word_of(address)));
    }
  });
}

constexpr std::string_view required = "requiredDuringSchedulingIgnoredDuringExecution";

bool needs_attaching(const Field& volume) {
  constexpr std::array disks{"awsElasticBlockStore", "gcePersistentDisk", "azureDisk", "cinder", "iscsi", "rbd",
                             "vsphereVolume",        "portworxVolume"};
  return std::ranges::any_of(disks, [&](std::string_view kind) { return static_cast<bool>(volume[kind]); });
}

// Of the coscheduling plugin, Volcano, YuniKorn, KAI and Koordinator, and Kubernetes's own.
bool has_other_gang_marker(const Field& pod) {
  constexpr std::array markers{"scheduling.x-k8s.io/pod-group",       "pod-group.scheduling.sigs.k8s.io",
                               "scheduling.k8s.io/group-name",        "scheduling.volcano.sh/group-name",
                               "yunikorn.apache.org/task-group-name", "pod-group-name",
                               "gang.scheduling.koordinator.sh/name"};
  const Field metadata = pod["metadata"];
  return pod["spec"]["workloadRef"] || std::ranges::any_of(markers, [&](std::string_view key) {
           return metadata["labels"][key] || metadata["annotations"][key];
         });
}

NodeConstraints with_alternatives(std::set<std::string> words, const Field& affinity) {
  if (affinity && !affinity["nodeSelectorTerms"].has_items()) {
    words.emplace(no_node);
  }
  std::string text = joined(words);
  affinity["nodeSelectorTerms"].for_each_item(
      [&](const Field& term) { text += (text.empty() ? "| " : " | ") + alternative_of(term); });
  return NodeConstraints(std::move(text));
}

}  // namespace

NodeConstraints constraints_of(const Field& pod_spec, std::string_view gpu_vendor) {
  std::set<std::string> words;
  add_labels(words, pod_spec["nodeSelector"]);
  if (!gpu_vendor.empty()) {
    words.insert(fmt::format("{}={}", gpu_vendor_label, gpu_vendor));
  }
  pod_spec["tolerations"].for_each_item([&](const Field& toleration) { add_toleration(words, toleration); });
  pod_spec["containers"].for_each_item([&](const Field& container) { add_ports(words, container); });
  pod_spec["initContainers"].for_each_item([&](const Field& container) {
    if (is_sidecar(container)) {
      add_ports(words, container);
    }
  });
  return with_alternatives(std::move(words), pod_spec["affinity"]["nodeAffinity"][required]);
}

std::string label_words(const Field& labels) {
  std::set<std::string> words;
  add_labels(words, labels);
  return joined(words);
}

std::string taint_words(const Field& taints) {
  std::set<std::string> words;
  taints.for_each_item([&](const Field& taint) { add_taint(words, taint); });
  return joined(words);
}

std::string toleration_words(const Field& tolerations) {
  std::set<std::string> words;
  tolerations.for_each_item([&](const Field& toleration) { add_toleration(words, toleration); });
  return joined(words);
}

// Older volumes state their zones in a label, with "__" between them.
NodeConstraints constraints_of_volume(const Field& volume) {
  std::set<std::string> words;
  const Field affinity = volume["spec"]["nodeAffinity"]["required"];
  for (const std::string_view key : {"topology.kubernetes.io/zone", "topology.kubernetes.io/region"}) {
    if (const std::string places = word_of(volume["metadata"]["labels"][key].text()); !affinity && !places.empty()) {
      words.insert(fmt::format("{}={}", key, fmt::join(split(places, "_"), ",")));
    }
  }
  return with_alternatives(std::move(words), affinity);
}

std::optional<NodeConstraints> both_of(const NodeConstraints& one, const NodeConstraints& other) {
  constexpr std::size_t most_alternatives = 64;
  std::set<std::string> common;
  std::set<std::string> alternatives{""};
  for (const std::string_view text : {one.text(), other.text()}) {
    const std::size_t bar = std::min(text.find('|'), text.size());
    std::ranges::for_each(split(text.substr(0, bar), " "), [&](std::string_view word) { common.emplace(word); });
    for (const std::string& earlier : bar == text.size() ? std::set<std::string>() : std::exchange(alternatives, {})) {
      for (const std::string_view each : split(text.substr(bar), "|")) {
        alternatives.insert(earlier.empty() || earlier == each ? std::string(each)
                                                               : fmt::format("{} {}", earlier, each));
      }
    }
  }
  alternatives.erase("");
  std::string text = joined(common);
  std::ranges::for_each(alternatives, [&](const std::string& each) { text += (text.empty() ? "| " : " | ") + each; });
  return alternatives.size() > most_alternatives ? std::nullopt : std::optional(NodeConstraints(std::move(text)));
}

std::vector<Name> volume_claims_of(const Field& pod) {
  std::vector<Name> claims;
  pod["spec"]["volumes"].for_each_item([&](const Field& volume) {
    if (volume["ephemeral"]) {
      claims.emplace_back(fmt::format("{}-{}", pod["metadata"]["name"].text(), volume["name"].text()));
    } else if (const Field claim = volume["persistentVolumeClaim"]) {
      claims.emplace_back(claim["claimName"].text());
    }
  });
  return claims;
}

std::string_view unmodelled_in(const Field& pod) {
  const Field pod_spec = pod["spec"];
  const Field affinity = pod_spec["affinity"];
  if (!pod["metadata"]["labels"]["pod-group.scheduling.sigs.k8s.io/name"] && has_other_gang_marker(pod)) {
    return "another scheduler's gang marker";
  }
  if (affinity["podAffinity"][required].has_items() || affinity["podAntiAffinity"][required].has_items()) {
    return "required pod affinity or anti-affinity";
  }
  if (pod_spec["topologySpreadConstraints"].item_with("whenUnsatisfiable", "DoNotSchedule")) {
    return "required topology spreading";
  }
  bool has_disk = false;
  pod_spec["volumes"].for_each_item([&](const Field& volume) { has_disk |= needs_attaching(volume); });
  if (has_disk) {
    return "a disk that is attached without a claim";
  }
  return pod_spec["resourceClaims"].has_items() ? "resource claims" : "";
}

// The API server has already put `matchLabelKeys` into the selector.
std::vector<AntiAffinity> anti_affinities_of(const Field& pod_spec, const NamespaceId& own_space) {
  std::vector<AntiAffinity> all;
  pod_spec["affinity"]["podAntiAffinity"][required].for_each_item([&](const Field& term) {
    if (!term["labelSelector"]) {
      return;  // unlike an empty one, it matches no pod
    }
    const auto add = [&](const NamespaceId& space, const NodeConstraints& space_selector) {
      all.push_back({space, space_selector, selector_of(term["labelSelector"]), word_of(term["topologyKey"].text())});
    };
    term["namespaces"].for_each_item([&](const Field& space) { add(NamespaceId(space.text()), {}); });
    if (term["namespaceSelector"]) {
      add({}, selector_of(term["namespaceSelector"]));
    } else if (!term["namespaces"].has_items()) {
      add(own_space, {});
    }
  });
  return all;
}

NodeLabels labels_of(const Field& metadata) { return NodeLabels(joined(name_and_labels(metadata))); }

NodeLabels labels_of(const Field& node, const std::vector<std::string>& more, bool with_conditions) {
  std::set<std::string> words = name_and_labels(node["metadata"]);
  words.insert(more.begin(), more.end());
  node["spec"]["taints"].for_each_item([&](const Field& taint) {
    const std::string_view key = taint["key"].text();
    const bool is_condition = key.starts_with(condition_prefix);
    const bool is_cordon = is_condition && key.substr(condition_prefix.size()) == "unschedulable";
    if (!is_cordon && (with_conditions || !is_condition)) {
      add_taint(words, taint);
    }
  });
  return NodeLabels(joined(words));
}

}  // namespace fairledger::kubernetes
