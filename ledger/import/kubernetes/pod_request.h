#pragma once

#include "ledger/import/kubernetes/objects/quantities.h"

namespace fairledger::kubernetes {

// A pod's effective request. Its two forms differ only during a resize.
struct Request {
  Quantities held;  // a growth counts once the node accepts it, and a cut once it is applied
  Quantities room;  // as a scheduler counts it: a growth counts at once, unless the node has refused it
  bool is_granted = false;
};

Request request_of(const Field& spec, const Field& status);

inline bool is_sidecar(const Field& init_container) { return init_container["restartPolicy"].text() == "Always"; }

}  // namespace fairledger::kubernetes
