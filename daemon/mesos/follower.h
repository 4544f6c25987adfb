#pragma once

#include <thread>

#include "daemon/mesos/master.h"
#include "daemon/service/metrics.h"

namespace fairledger::mesos {

struct FollowOptions {
  Master master;
  std::string user_from = "user";
  Duration poll_every = std::chrono::seconds(15);  // weights and quota
};

// Records a running master into an observed ledger, and subscribes again whenever the stream breaks or falls silent.
// Asked to stop, it saves what it has. `on_failure` is called if the ledger cannot take any more.
std::jthread follow(FollowOptions options, std::filesystem::path ledger, service::Metrics& metrics,
                    std::function<void(const std::string&)> on_failure);

}  // namespace fairledger::mesos
