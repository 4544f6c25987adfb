#include "daemon/follow/kubernetes/scheduler/exclusions.h"

#include <fmt/format.h>

#include <set>

namespace fairledger::kubernetes {

void Exclusions::add(const std::vector<AntiAffinity>& terms, const AgentId& node) {
  for (const AntiAffinity& term : terms) {
    has_changed_ |= ++terms_[term][node] == 1;
  }
}

void Exclusions::remove(const std::vector<AntiAffinity>& terms, const AgentId& node) {
  for (const AntiAffinity& term : terms) {
    PodsOnNodes& nodes = terms_.at(term);
    if (--nodes.at(node) == 0) {
      nodes.erase(node);
      has_changed_ = true;
    }
    if (nodes.empty()) {
      terms_.erase(term);
    }
  }
}

NodeConstraints Exclusions::of(const Pod& pod, const NodeLabels& space_labels, const NodeLabelList& labels_of) const {
  std::map<std::string_view, std::set<std::string_view>> closed;  // the values of each label
  const auto close = [&](std::string_view label, const AgentId& node) {
    const NodeLabels* const labels = labels_of(node);
    if (const std::optional<std::string_view> value = labels == nullptr ? std::nullopt : labels->label(label)) {
      closed[label].insert(*value);
    }
  };
  for (const NamespaceId& space : {pod.space, NamespaceId()}) {
    for (auto each = terms_.lower_bound({space}); each != terms_.end() && each->first.space == space; ++each) {
      const AntiAffinity& term = each->first;
      if (term.space_selector.are_met_by(space_labels) && term.pod_selector.are_met_by(pod.placing.labels)) {
        std::ranges::for_each(each->second, [&](const auto& pods) { close(term.node_label, pods.first); });
      }
    }
  }
  std::string text;
  for (const auto& [label, values] : closed) {
    text += fmt::format("{}{}!={}", text.empty() ? "" : " ", label, fmt::join(values, ","));
  }
  return NodeConstraints(std::move(text));
}

}  // namespace fairledger::kubernetes
