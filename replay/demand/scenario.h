#pragma once

#include <memory>
#include <set>
#include <vector>

#include "ledger/history/cluster_config.h"
#include "ledger/import/input/site.h"
#include "replay/demand/job_changes.h"
#include "replay/demand/right_sizing.h"

namespace fairledger {

// What is changed about a history.
struct Scenario {
  struct AddedNodes {
    std::int64_t count = 0;
    AgentId like;
  };

  bool changes_nodes() const;
  bool changes_jobs() const { return !routes.empty() || !growths.empty() || !right_sizing.empty(); }
  // In the user's words.
  std::vector<std::string> changes() const;

  std::vector<PolicyDocument> overrides;  // patches that hold over every recorded policy
  std::vector<AgentAdded> cluster;        // if not empty, instead of the recorded agents
  bool split_gangs = false;
  std::uint64_t nudge = 0;           // if not 0, the seed by which times are moved by a few seconds
  PartitionNodes partitions;         // of `cluster`, as far as they are known
  std::shared_ptr<const Site> site;  // each part that it has holds instead of the recorded one
  std::string site_name;
  std::vector<AddedNodes> added_nodes;
  std::set<AgentId> removed_nodes;
  std::vector<Route> routes;    // the first that takes a job holds
  std::vector<Growth> growths;  // likewise, but those of an account go first
  RightSizing right_sizing;
};

// Holds a change over a recorded policy as that changes.
class PolicyOverlay {
 public:
  using Change = std::function<PolicyDocument(const PolicyDocument&)>;

  explicit PolicyOverlay(const std::vector<PolicyDocument>& overrides);
  // An empty one changes nothing.
  explicit PolicyOverlay(Change change) : change_(std::move(change)) {}

  // The event to apply instead of the recorded one. With an empty patch, the one that makes the change alone.
  PolicyChanged instead_of(const PolicyChanged& recorded);

 private:
  Change change_;
  ClusterConfig recorded_;
  PolicyDocument in_force_;
};

// The changes of policy and agents that hold under the scenario, in place of the recorded ones. Refuses a node that
// the cluster never has.
std::vector<TimedEvent> config_changes_under(const std::vector<TimedEvent>& recorded, const Scenario& scenario);

bool uses_slurms_scheduler(const std::vector<TimedEvent>& config_changes);
bool uses_kueue(const std::vector<TimedEvent>& config_changes);

// Those that their overrides limit.
std::set<Kind> limited_gpu_types(const std::vector<Scenario>& scenarios);

}  // namespace fairledger
