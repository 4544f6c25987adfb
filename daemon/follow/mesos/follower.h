#pragma once

#include "daemon/follow/mesos/master.h"
#include "daemon/follow/recorder.h"
#include "daemon/service/metrics.h"

namespace fairledger::mesos {

struct FollowOptions {
  Master master;
  std::string user_from = "user";
  Duration poll_every = std::chrono::seconds(15);  // weights and quota
};

// A running master's tasks, agents, weights and quota. A stream that falls silent counts as broken.
std::unique_ptr<follow::LiveSource> live_source(FollowOptions options, service::Metrics& metrics);

}  // namespace fairledger::mesos
