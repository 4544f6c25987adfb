#pragma once

#include <map>
#include <string>
#include <vector>

#include "allocator/event.h"
#include "ledger/records/note.h"

// What users say about their cluster beside its history.
namespace fairledger {

// Named so that they sort in their order: n001, n002...
std::vector<AgentAdded> uniform_agents(std::int64_t count, const Resources& resources);

// The names of each partition's nodes.
using PartitionNodes = std::map<std::string, std::vector<std::string>>;

struct NodeList {
  std::vector<AgentAdded> agents;
  PartitionNodes partitions;
};
// A CSV of agent,cpus,mem,gpus, or the output of `sinfo -N` or `scontrol show node`.
NodeList read_node_list(const std::string& path);

struct Accounts {
  // Those of this cluster. Refuses if the file has none, or has several clusters and `name` is empty.
  const Accounts& of_cluster(const std::string& name) const;

  std::vector<RoleId> roles;  // each account's path
  PolicyDocument policy;      // Share as weights, and GrpTRES as limits
  Notes notes;
  PolicyDocument associations;       // all that the file says, as the policy's `slurm.account`
  std::vector<std::string> columns;  // the keys of an association that the file has
  std::string cluster;
  std::vector<Accounts> of_other_clusters;
  std::vector<Name> capitalised;  // the users and accounts whose names have capitals
};

// The output of `sacctmgr -P show assoc`.
Accounts read_accounts(const std::string& path);
// The weights and limits of `roles` that follow from such a table of associations.
PolicyDocument roles_from(const PolicyDocument& associations);

}  // namespace fairledger
