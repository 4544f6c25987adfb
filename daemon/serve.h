#pragma once

#include "daemon/follow/mesos/follower.h"
#include "daemon/http/server.h"

namespace fairledger {

struct ServeOptions {
  std::filesystem::path ledger;
  std::filesystem::path socket;  // these three may be empty
  std::filesystem::path tokens;
  std::filesystem::path rates;
  http::ServerOptions http;
  std::size_t max_queries = 4;
  std::vector<PolicyDocument> policy;  // patches, journaled if they change anything
  std::vector<AgentAdded> agents;      // added if they are missing
  bool is_observed = false;            // for a new ledger
  std::optional<mesos::FollowOptions> follow;
  std::optional<Duration> follow_slurm_every;
};

// To standard error. Call it once.
void start_logging();

// The daemon. Returns after SIGTERM or SIGINT, and throws if it cannot start or the ledger cannot be written.
void serve(const ServeOptions& options);

}  // namespace fairledger
