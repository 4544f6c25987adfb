#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "allocator/event.h"
#include "ledger/import/input/kueue_entry.h"
#include "ledger/records/observed_workload.h"
#include "ledger/records/pod_owner.h"

// The fields of Kubernetes's objects that fairledger uses. Nothing else of an object is kept.
namespace fairledger::kubernetes {

using NamespaceId = Id<struct NamespaceTag>;

// What a pod says for each clause of --role-from and then of --user-from. Labels of its namespace are looked up later.
using PayerWords = std::vector<Name>;

enum class Phase : std::uint8_t { active, succeeded, failed };
enum class Disruption : std::uint8_t { none, preempted, evicted };

// A pod's demand that some pods stay off the nodes that share a label's value with its own node. Selectors are
// constraints on labels.
struct AntiAffinity {
  NamespaceId space;  // of those pods; empty if `space_selector` says it
  NodeConstraints space_selector;
  NodeConstraints pod_selector;
  std::string node_label;

  friend auto operator<=>(const AntiAffinity&, const AntiAffinity&) = default;
};

// What only a scheduler needs to know.
struct Placing {
  Name scheduler;
  Name version;
  Resources room;               // that its node must keep for it, which counts a growth that is not yet granted
  std::string_view unmodelled;  // a hard constraint that we cannot honour, in words
  NodeLabels labels;
  std::vector<AntiAffinity> anti_affinities;  // the required ones, of any scheduler's pod that is bound
  std::vector<Name> volume_claims;            // of any scheduler's pod
  AgentId nominated;                          // by another scheduler, which is making room for it there
  Name owner;                                 // the uid of its Job, or the like
  Name gang;
  std::optional<TaskCount> gang_size;
  std::optional<Duration> deadline;
  std::string why_unscheduled;  // the message of its condition
  bool never_ends = false;      // its containers are always restarted
  bool is_terminating = false;
  bool was_refused = false;  // by its node
};

struct Pod {
  std::string full_name() const { return fmt::format("{}/{}", space.text(), name.text()); }

  JobId uid;
  NamespaceId space;
  Name name;
  PayerWords payer;
  AgentId node;
  Resources request;                // with the kinds of metering/gpu_names.h
  bool request_is_granted = false;  // its node has said what it holds
  NodeConstraints constraints;
  std::int32_t priority = 0;
  bool is_gated = false;
  bool is_held = false;  // by a gate other than Kueue's, behind which it waits
  PodOwner owner;
  Name wait_cause;  // as its scheduler gives it
  Phase phase = Phase::active;
  Disruption disruption = Disruption::none;
  bool has_run = false;
  bool is_removed = false;  // its deletion is final, or it is deleted and was never bound

  Instant created;
  std::optional<Instant> scheduled;
  Instant finished;             // if its phase is terminal
  Instant latest;               // of all its times
  bool is_clock_sound = false;  // its node does not date its start before its bind

  Placing placing;
};

struct Node {
  struct State {
    Resources allocatable;
    bool is_cordoned = false;  // or not Ready
    NodeLabels labels;
    friend bool operator==(const State&, const State&) = default;
  };

  AgentId name;
  State state;
  NodeLabels labels_when_well;  // without its silence, and the taints that Kubernetes sets for a node's condition
  Amount most_pods;
  Instant created;
  Instant changed;  // when it was last tainted or fell silent, or else its latest time
  Instant latest;
  Instant readiness_changed;
};

// It names only what differs.
inline AgentUpdated update_between(const AgentId& node, const Node::State& old, const Node::State& state) {
  const auto if_new = [](const auto& before, const auto& after) {
    return before == after ? std::nullopt : std::optional(after);
  };
  return {node, if_new(old.allocatable, state.allocatable), if_new(old.is_cordoned, state.is_cordoned),
          if_new(old.labels, state.labels)};
}

struct Namespace {
  NamespaceId name;
  std::string uid;
  std::map<std::string, Name, std::less<>> labels;  // only those that say who pays
  NodeLabels all_labels;                            // for selectors; never journaled
};

struct Quota {
  NamespaceId space;
  Name name;
  Ceiling limit;  // empty if it has scopes, since it then bounds only some pods
  Instant created;
  Instant latest;
};

struct Device {
  Name id;
  Kind kind;                                            // in a claim, empty if only its slice can tell
  std::map<std::string, Int128, std::less<>> capacity;  // in a claim, what a share of it takes
  bool is_an_option = false;                            // another way to use a device that is counted already
};

struct DeviceSlice {
  Name name;
  AgentId node;  // empty if several nodes reach its devices
  Instant created;
  Name gpu_type;
  std::vector<Device> devices;
};

struct DeviceClaim {
  Name uid;
  Instant created;
  std::vector<Device> devices;
  std::vector<JobId> pods;
};

struct Volume {
  Name name;
  NodeConstraints constraints;
};

struct VolumeClaim {
  NamespaceId space;
  Name name;
  Name volume;  // empty unless it is bound, and not being deleted
  bool is_for_one_pod = false;
};

// One of Kueue's Workloads as it is now. Each time is that of a condition.
struct Workload {
  ObservedWorkload facts;  // without its payer and its past
  PayerWords payer;
  bool may_queue = true;          // it is active, and is not backing off
  ObservedWorkload::Attempt now;  // `queued` is when it was last requeued, and `left` when it lost its quota
  std::optional<Instant> finished;
  Duration past_runs{};
  Instant latest;
};

// One of Kueue's queues, cohorts, flavors or priority classes, or its Configuration.
struct QueueSettings {
  KueueEntries entries;
  std::optional<bool> shows_fair_sharing;
  Instant created;  // 0 in a manifest
  Instant written;  // when its spec last was, if that is known
};

// The API's answer to a request that has failed.
struct Failure {
  std::int64_t code = 0;
  std::string message;
};

// What a list says beside its items.
struct ListEnd {
  std::string next_page;
};

struct OtherObject {
  std::string kind;
};

// An object, with the event that it came in, if any.
struct Message {
  enum class Change : std::uint8_t { none, added, modified, deleted, bookmark };

  std::variant<OtherObject, Pod, Node, Namespace, Quota, DeviceSlice, DeviceClaim, Volume, VolumeClaim, Workload,
               QueueSettings, Failure, ListEnd>
      object;
  Change change = Change::none;
  std::optional<Instant> arrival;
  std::string version;
};

// Labels that every node is given here. Kubernetes allows no "@" in its own.
constexpr std::string_view name_label = "@name";
constexpr std::string_view gpu_vendor_label = "@gpu";

// The namespace whose uid tells one cluster from another.
constexpr std::string_view system_namespace = "kube-system";

}  // namespace fairledger::kubernetes
