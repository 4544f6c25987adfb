#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ledger/import/input/cluster_files.h"
#include "ledger/import/input/kueue_entry.h"
#include "ledger/record.h"

namespace fairledger {

// What the files of one import say of a Slurm site, or of Kueue's queues. Two that disagree are refused.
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
  // The nodes with what they have for jobs. A GRES whose total is past Amount::max() is left out, with a note.
  std::vector<AgentAdded> agents(Notes& notes) const;
  bool has(SitePart part) const { return parts.test(static_cast<std::size_t>(part)); }

  SiteParts parts;
  std::optional<Instant> seen;
  std::map<Place, Stated> values;
  std::map<AgentId, std::pair<Resources, std::string>> nodes;  // each with its file
  PartitionNodes partition_nodes;                              // as the nodes' own lists give them
  std::optional<Accounts> accounts;
  std::map<AgentId, Resources> kept_for_system;  // of those nodes
  std::optional<bool> tracks_gpus;
  std::set<std::string>
      printed_partitions;  // by scontrol, which prints the cluster's PreemptMode for one that has none
  KueueEntries kueue;
  std::optional<bool> shows_fair_sharing;
  // What a collection has set aside, so that it stays as it was.
  std::set<Place> unread;
  std::set<AgentId> unread_nodes;
};

// The policy with each part that the site states in place of its own.
PolicyDocument with_site(PolicyDocument policy, const Site& site);
// A history has this once Slurm's settings are known.
PolicyDocument slurm_scheduler_patch();

PartitionNodes partition_nodes_in(const PolicyDocument& policy);
// A partition that is given no nodes has all.
PolicyDocument with_partition_nodes(const PolicyDocument& policy, const PartitionNodes& partitions);
// Without the settings of nodes, if they are about none of these. No job then needs a feature.
PolicyDocument without_foreign_nodes(const PolicyDocument& policy, const std::set<AgentId>& nodes);
// Each copy joins the partitions of its original, and has its features, weight and cores.
PolicyDocument with_copied_nodes(const PolicyDocument& policy, const std::multimap<AgentId, AgentId>& copies);

}  // namespace fairledger
