#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ledger/import/cluster_files.h"
#include "ledger/record.h"

namespace fairledger {

// What the files of one import say of a Slurm site. Two that disagree are refused.
struct Site {
  // A place under `slurm` in the policy, such as {"partition", "cpu", "MaxTime"}. A last part that is empty only says
  // that the table exists.
  using Place = std::vector<std::string>;
  struct Stated {
    std::string value;
    std::string file;
    bool is_usual = false;  // Slurm's default, which the policy leaves out
  };

  void state(const Place& place, Stated stated);
  void state_node(const AgentAdded& node, const std::string& file);
  // As a table for the policy's `slurm`.
  PolicyDocument document_of(SitePart part) const;

  SiteParts parts;
  std::optional<Instant> seen;
  std::map<Place, Stated> values;
  std::map<AgentId, std::pair<Resources, std::string>> nodes;  // each with its file
  PartitionNodes partition_nodes;                              // as the nodes' own lists give them
  std::optional<Accounts> accounts;
};

}  // namespace fairledger
