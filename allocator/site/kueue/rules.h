#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>
#include "allocator/constraints.h"
#include "allocator/share.h"

namespace fairledger::policy_setting {
struct Setting;
}

// The policy's table `kueue`. docs/kueue-scheduler.md says what each key means.
namespace fairledger::kueue {

using FlavorResource = std::pair<Name, Kind>;

struct Quota {
  Amount nominal;
  std::optional<Amount> borrowing_limit;
  std::optional<Amount> lending_limit;
};

// A pod set gets one flavor for all of these resources.
struct ResourceGroup {
  std::vector<Kind> resources;
  std::vector<Name> flavors;  // in the order in which they are tried
};

// What a ClusterQueue has in common with a cohort.
struct Cohort {
  bool covers(const FlavorResource& what) const;

  Name parent;
  Weight weight;  // it may be 0
  std::vector<ResourceGroup> groups;
  std::map<FlavorResource, Quota> quotas;
};

enum class Preempts : std::uint8_t { never, lower_priority, lower_or_newer_equal_priority, any };

struct ClusterQueue : Cohort {
  bool is_strict = false;
  bool is_stopped = false;
  Preempts within_queue = Preempts::never;
  Preempts within_cohort = Preempts::never;
  bool preempts_while_borrowing = false;
  std::optional<std::int32_t> highest_victim_while_borrowing;
  bool looks_on_if_borrowing = false;  // at further flavors
  bool looks_on_if_preempting = true;
  bool prefers_preemption = false;  // to borrowing
};

struct Flavor {
  bool suits(const NodeConstraints& pod) const;
  // What a pod that is admitted to it gains.
  NodeConstraints for_pods() const { return NodeConstraints(labels).with(tolerations); }

  std::string labels;  // as in NodeLabels; likewise the next
  std::string taints;
  NodeConstraints tolerations;
};

enum class Strategy : std::uint8_t { at_most_final_share, below_initial_share };

struct Rules {
  // Refuses an unknown key or a senseless value, by name.
  static Rules from(const policy_setting::Setting& table);

  // `queue` is as a job names it. Empty if there is no such ClusterQueue.
  Name cluster_queue_of(const Name& queue) const;
  std::int32_t priority_of(const PodTerms& pod) const;

  std::map<Name, ClusterQueue> queues;
  std::map<Name, Cohort> cohorts;  // one that is only named as a parent has no quota of its own
  std::map<Name, Flavor> flavors;
  std::map<Name, Name> local_queues;
  std::map<Name, std::int32_t> priority_classes;
  bool shares_fairly = false;
  std::vector<Strategy> strategies{Strategy::at_most_final_share, Strategy::below_initial_share};
  std::set<std::string> not_modelled;
};

}  // namespace fairledger::kueue
