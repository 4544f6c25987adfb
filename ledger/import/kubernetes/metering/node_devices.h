#pragma once

#include <map>
#include <set>

#include "ledger/import/kubernetes/objects/objects.h"

namespace fairledger::kubernetes {

// The devices that ResourceSlices offer.
class NodeDevices {
 public:
  void see(const DeviceSlice& slice, bool is_deleted, Instant time);
  // Drops the slices that were last seen before this time, and returns their nodes.
  std::set<AgentId> keep_since(Instant time);

  // Null if no slice has it.
  const Device* find(const Name& id) const;
  // `labels`, with the node's devices. Where no slice of the node was ever seen, those of `earlier` stay.
  NodeLabels labels_of(const AgentId& node, const NodeLabels& labels, const NodeLabels& earlier) const;

 private:
  struct SeenSlice {
    DeviceSlice slice;
    Instant seen;
  };

  void drop(const DeviceSlice& slice);

  std::map<AgentId, std::map<Name, SeenSlice>> slices_;
  std::multimap<Name, Device> devices_;  // two generations of a pool may both have one
};

}  // namespace fairledger::kubernetes
