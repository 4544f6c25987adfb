#pragma once

#include <functional>
#include <map>
#include <utility>

#include "ledger/import/kubernetes/objects/objects.h"

namespace fairledger::kubernetes {

// Where the anti-affinity of bound pods keeps other pods from going.
class Exclusions {
 public:
  // Null for a node that is gone.
  using NodeLabelList = std::function<const NodeLabels*(const AgentId&)>;

  void add(const std::vector<AntiAffinity>& terms, const AgentId& node);
  void remove(const std::vector<AntiAffinity>& terms, const AgentId& node);
  // Call it when the labels of a node or a namespace have changed.
  void note_new_labels() { has_changed_ |= !terms_.empty(); }
  // Whether any pod's exclusions may have changed since the last call.
  bool take_has_changed() { return std::exchange(has_changed_, false); }
  bool has_changed() const { return has_changed_; }

  // As requirements, such as "zone!=a,b". A namespace whose labels are not yet known matches every selector.
  NodeConstraints of(const Pod& pod, const NodeLabels& space_labels, const NodeLabelList& labels_of) const;

 private:
  using PodsOnNodes = std::map<AgentId, std::size_t>;

  std::map<AntiAffinity, PodsOnNodes> terms_;
  bool has_changed_ = false;
};

}  // namespace fairledger::kubernetes
