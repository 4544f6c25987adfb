#include "ledger/import/kubernetes/pod_request.h"

namespace fairledger::kubernetes {
namespace {

void add_to(Quantities& sum, const Quantities& more) {
  for (const auto& [name, count] : more) {
    sum[name] += count;
  }
}

void raise_to(Quantities& most, const Quantities& other) {
  for (const auto& [name, count] : other) {
    most[name] = std::max(most[name], count);
  }
}

Quantities asked_by(const Field& container) { return quantities_in(container["resources"]["requests"]); }

// The API server gives a pod's container its limits for the requests that it lacks, and leaves a template's alone.
Quantities asked_with_limits(const Field& container) {
  Quantities asked = asked_by(container);
  asked.merge(quantities_in(container["resources"]["limits"]));
  return asked;
}

Quantities granted_in(const Field& container_status) {
  Quantities granted = quantities_in(container_status["allocatedResources"]);
  raise_to(granted, asked_by(container_status));
  return granted;
}

// `size_of` is given a container that runs for the pod's whole life, and the key of its status.
template <class SizeOf>
Quantities effective(const Field& spec, SizeOf size_of) {
  Quantities lasting;
  Quantities at_start;
  spec["initContainers"].for_each_item([&](const Field& container) {
    if (is_sidecar(container)) {
      add_to(lasting, size_of(container, "initContainerStatuses"));
    } else {
      Quantities with_sidecars = asked_with_limits(container);
      add_to(with_sidecars, lasting);
      raise_to(at_start, with_sidecars);
    }
  });
  spec["containers"].for_each_item(
      [&](const Field& container) { add_to(lasting, size_of(container, "containerStatuses")); });
  raise_to(lasting, at_start);
  for (const auto& [name, count] : asked_by(spec)) {
    if (name == "cpu" || name == "memory" || name.starts_with("hugepages-")) {
      lasting[name] = count;
    }
  }
  add_to(lasting, quantities_in(spec["overhead"]));
  return lasting;
}

}  // namespace

Request request_of(const Field& spec, const Field& status) {
  const Field resize = status["conditions"].item_with("type", "PodResizePending");
  const bool is_refused = resize["reason"].text() == "Infeasible" || status["resize"].text() == "Infeasible";
  Request request{.is_granted = !(resize && spec["resources"])};
  bool differs = false;
  const auto size_of = [&](bool counts_constraints) {
    return [&, counts_constraints](const Field& container, std::string_view statuses) {
      const Field own = status[statuses].item_with("name", container["name"].text());
      const Quantities asked = asked_with_limits(container);
      Quantities size = asked;
      Quantities granted = granted_in(own);
      const bool is_stated = own["allocatedResources"] || own["resources"]["requests"];
      request.is_granted &= is_stated || asked.empty();
      for (const std::string_view name : {"cpu", "memory"}) {  // only these can be resized
        if (is_stated && granted.contains(name)) {
          size[name] = counts_constraints ? std::max(size[name], granted[name]) : granted[name];
        }
      }
      differs |= size != asked;
      return size;
    };
  };
  request.held = effective(spec, size_of(false));
  request.room = differs && !is_refused ? effective(spec, size_of(true)) : request.held;
  return request;
}

}  // namespace fairledger::kubernetes
