#pragma once

#include <string>
#include <vector>

#include "allocator/event.h"

// What users say about their cluster beside its history.
namespace fairledger {

// Named so that they sort in their order: n001, n002...
std::vector<AgentAdded> uniform_agents(std::int64_t count, const Resources& resources);

// A CSV of agent,cpus,mem,gpus, or the output of `sinfo -N`.
std::vector<AgentAdded> read_nodes(const std::string& path);

struct Accounts {
  std::vector<RoleId> roles;  // each account's path
  PolicyDocument policy;      // Share as weights, and GrpTRES as limits
  std::vector<std::string> notes;
};

// The output of `sacctmgr -P show assoc`.
Accounts read_accounts(const std::string& path);

}  // namespace fairledger
