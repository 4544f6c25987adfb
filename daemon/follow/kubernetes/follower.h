#pragma once

#include "daemon/follow/kubernetes/mirror.h"
#include "daemon/follow/recorder.h"
#include "daemon/service/save_requests.h"

namespace fairledger::kubernetes {

// A running cluster's pods, nodes and quotas.
std::unique_ptr<follow::LiveSource> live_source(const Options& options, service::Metrics& metrics,
                                                service::SaveRequests& saves);

}  // namespace fairledger::kubernetes
