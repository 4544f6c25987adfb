#include "ledger/import/kubernetes/metering/device_reader.h"

#include "allocator/resource_text.h"
#include "ledger/import/input/input.h"
#include "ledger/import/kubernetes/objects/quantities.h"

namespace fairledger::kubernetes {
namespace {

Name device_id(std::string_view driver, std::string_view pool, std::string_view device) {
  return Name(fmt::format("{} {} {}", driver, pool, device));
}

// The makers call their drivers gpu.nvidia.com, gpu.amd.com and gpu.intel.com.
Kind kind_of_driver(std::string_view driver) {
  return driver.starts_with("gpu.") ? Kind::gpus() : parse_kind(driver).plain();
}

// A name may have its domain in front.
std::string_view without_domain(std::string_view name) { return name.substr(name.find('/') + 1); }

// As NVIDIA's labels spell a product.
std::string attribute_of(const Field& device, std::string_view wanted) {
  std::string text;
  device["attributes"].for_each_member([&](std::string_view name, const Field& value) {
    if (without_domain(name) == wanted) {
      text = value["string"].text();
    }
  });
  std::ranges::replace_if(
      text, [](unsigned char byte) { return std::isalnum(byte) == 0 && byte != '.' && byte != '_'; }, '-');
  return text;
}

}  // namespace

DeviceClaim read_claim(const Field& object) {
  const Field metadata = object["metadata"];
  DeviceClaim claim{.uid = Name(metadata["uid"].text()),
                    .created = metadata["creationTimestamp"].time().value_or(Instant())};
  if (metadata["annotations"]["resource.kubernetes.io/extended-resource-claim"]) {
    return claim;  // its pod requests these devices by name, and pays for them there
  }
  object["status"]["reservedFor"].for_each_item(
      [&](const Field& user) { claim.pods.push_back(imported<JobId>("reservedFor", user["uid"].text())); });
  object["status"]["allocation"]["devices"]["results"].for_each_item([&](const Field& result) {
    if (result["adminAccess"].flag()) {
      return;  // which takes the device from nobody
    }
    const std::string_view driver = result["driver"].text();
    const std::string_view name = result["device"].text();
    const bool is_whole = !result["shareID"] && name.find("mig") == std::string_view::npos;
    Device& device = claim.devices.emplace_back(
        Device{device_id(driver, result["pool"].text(), name), is_whole ? kind_of_driver(driver) : Kind()});
    for (const auto& [key, amount] : quantities_in(result["consumedCapacity"])) {
      device.capacity.emplace(without_domain(key), amount);
    }
  });
  return claim;
}

DeviceSlice read_slice(const Field& object) {
  const Field spec = object["spec"];
  const std::string_view driver = spec["driver"].text();
  DeviceSlice slice{.name = Name(object["metadata"]["name"].text()),
                    .node = AgentId(spec["nodeName"].text()),
                    .created = object["metadata"]["creationTimestamp"].time().value_or(Instant())};
  spec["devices"].for_each_item([&](const Field& entry) {
    const Field facts = entry["basic"] ? entry["basic"] : entry;
    const bool is_mig = attribute_of(facts, "type") == "mig";
    Device device{device_id(driver, spec["pool"]["name"].text(), entry["name"].text()),
                  is_mig ? Kind("nvidia.com/mig-" + attribute_of(facts, "profile")) : kind_of_driver(driver)};
    facts["capacity"].for_each_member([&](std::string_view key, const Field& value) {
      device.capacity.emplace(without_domain(key), parse_quantity(value["value"].number_text()));
    });
    device.is_an_option = (is_mig && facts["consumesCounters"].has_items()) || attribute_of(facts, "type") == "vfio";
    if (device.kind == Kind::gpus() && slice.gpu_type.empty()) {
      slice.gpu_type = Name(attribute_of(facts, "productName"));
    }
    slice.devices.push_back(std::move(device));
  });
  return slice;
}

}  // namespace fairledger::kubernetes
