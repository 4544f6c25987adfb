#include "ledger/import/kubernetes/metering/node_devices.h"

#include <fmt/format.h>

#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "ledger/history/gpu_type.h"

namespace fairledger::kubernetes {

void NodeDevices::drop(const DeviceSlice& slice) {
  for (const Device& device : slice.devices) {
    devices_.erase(devices_.find(device.id));
  }
}

void NodeDevices::see(const DeviceSlice& slice, bool is_deleted, Instant time) {
  std::map<Name, SeenSlice>& of_node = slices_[slice.node];
  if (const auto old = of_node.extract(slice.name)) {
    drop(old.mapped().slice);
  }
  if (!is_deleted) {
    of_node[slice.name] = {slice, time};
    std::ranges::for_each(slice.devices, [&](const Device& device) { devices_.emplace(device.id, device); });
  }
}

std::set<AgentId> NodeDevices::keep_since(Instant time) {
  std::set<AgentId> nodes;
  for (auto& [node, slices] : slices_) {
    std::erase_if(slices, [&](const auto& entry) {
      const bool is_gone = entry.second.seen < time;
      if (is_gone) {
        drop(entry.second.slice);
        nodes.insert(entry.second.slice.node);
      }
      return is_gone;
    });
  }
  return nodes;
}

const Device* NodeDevices::find(const Name& id) const {
  const auto found = devices_.find(id);
  return found == devices_.end() ? nullptr : &found->second;
}

NodeLabels NodeDevices::labels_of(const AgentId& node, const NodeLabels& labels, const NodeLabels& earlier) const {
  std::string devices(earlier.label(devices_label).value_or(""));
  Name type(earlier.label(device_type_label).value_or(""));
  if (const auto found = slices_.find(node); found != slices_.end()) {
    Resources all;
    std::set<Name> counted;
    std::set<Name> types;
    for (const auto& [name, each] : found->second) {
      types.insert(each.slice.gpu_type);
      for (const Device& device : each.slice.devices) {
        all.add(device.kind, Amount::units(!device.is_an_option && counted.insert(device.id).second ? 1 : 0));
      }
    }
    types.erase(Name());
    devices = to_text(all);
    type = types.size() == 1 ? *types.begin() : Name();
  }
  if (devices.empty() && !labels.label(devices_label)) {
    return labels;
  }
  std::vector<std::string_view> words = split(labels.text(), " ");
  std::erase_if(words, [](std::string_view word) {
    return word.starts_with(devices_label) || word.starts_with(device_type_label);
  });
  std::string text = fmt::to_string(fmt::join(words, " "));
  text += devices.empty() ? "" : fmt::format(" {}={}", devices_label, devices);
  text += devices.empty() || type.empty() ? "" : fmt::format(" {}={}", device_type_label, type.text());
  return NodeLabels(std::move(text));
}

}  // namespace fairledger::kubernetes
