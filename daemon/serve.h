#pragma once

#include "daemon/follow/kubernetes/mirror.h"
#include "daemon/follow/mesos/follower.h"
#include "daemon/http/server.h"
#include "daemon/service/live_allocator.h"

namespace fairledger {

struct ServeOptions {
  std::filesystem::path ledger;
  std::filesystem::path socket;  // these three may be empty
  std::filesystem::path tokens;
  std::filesystem::path rates;
  http::ServerOptions http;
  std::size_t max_queries = 4;
  Duration session_length = std::chrono::hours(12);
  service::LiveAllocator::Options allocator;
  std::vector<PolicyDocument> policy;  // patches, journaled if they change anything
  std::vector<AgentAdded> agents;      // what has changed in this list is journaled
  bool is_observed = false;            // for a new ledger
  std::optional<mesos::FollowOptions> follow;
  std::optional<Duration> follow_slurm_every;
  std::optional<kubernetes::Options> kubernetes;
  bool schedules_kubernetes = false;  // or else it only follows it
};

// To standard error. Call it once.
void start_logging();

// The daemon. Returns after SIGTERM or SIGINT, and throws if it cannot start or the ledger cannot be written.
void serve(ServeOptions options);

}  // namespace fairledger
