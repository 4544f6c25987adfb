#pragma once

#include "ledger/import/kubernetes/payers.h"

namespace fairledger::kubernetes {

// Of the pods that name this scheduler, all that placing them takes is read.
constexpr std::string_view our_scheduler = "fairledger";

Pod read_pod(const Field& object, const Payers& payers);

}  // namespace fairledger::kubernetes
