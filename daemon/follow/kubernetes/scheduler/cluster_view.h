#pragma once

#include <absl/container/node_hash_map.h>

#include <set>

#include "allocator/resource_names.h"
#include "daemon/follow/kubernetes/mirror.h"
#include "daemon/follow/kubernetes/scheduler/exclusions.h"
#include "daemon/follow/kubernetes/scheduler/volumes.h"
#include "ledger/import/kubernetes/metering/claims.h"

namespace fairledger::kubernetes {

using Steady = std::chrono::steady_clock;

// A pod as the cluster shows it, and as our journal has it.
struct KnownPod {
  enum class Entry : std::uint8_t { none, waiting, placed };

  bool is_ours() const;
  bool is_over() const { return is_gone || pod.is_removed || pod.phase != Phase::active; }
  // Where the cluster has given it room, or another scheduler is making room for it.
  const AgentId& place() const { return pod.node.empty() && !is_ours() ? pod.placing.nominated : pod.node; }
  bool awaits_bind() const {
    return entry == Entry::placed && is_ours() && pod.node.empty() && !is_over() && !bind_has_failed;
  }
  Resources need() const { return pod.placing.room + Resources{{pods_kind(), Amount::units(1)}}; }

  Pod pod;
  bool is_gone = false;
  bool is_lost = false;  // it was gone when next listed
  bool lingers = false;  // it was preempted, and its room is kept until the pod that did that is nominated
  Steady::time_point lingers_until;
  Instant seen;
  Instant bound;
  Instant ended;
  Volumes::Verdict volumes;

  Entry entry = Entry::none;
  JobSubmitted job;
  AgentId agent;               // where it is placed
  std::string why_withheld;    // from the queue
  NodeConstraints exclusions;  // as they were when it was last queued

  // Of its task.
  bool has_had_task = false;
  Instant placed;
  NodeLabels node_labels;               // then, if they bear on what it pays
  Instant charged_from;                 // at the earliest
  Instant settled_until;                // by an earlier daemon
  std::optional<HeldOverTime> charges;  // as journaled, where that is not just what the task holds

  // What its gang asks of it.
  Name group;
  bool has_first_claim = false;
  std::string why_gang_waits;

  bool is_being_bound = false;  // so its room on `agent` is spoken for
  bool bind_has_failed = false;
  int failed_binds = 0;
  Steady::time_point queue_after;
  Steady::time_point bind_after;
  Steady::time_point explain_after;

  AgentId counted_on;
  Resources counted;
  std::vector<AntiAffinity> counted_anti_affinities;
};

struct KnownNode {
  std::optional<Node::State> state;  // none if the cluster has no such node
  std::optional<Node::State> journaled;
  Instant seen;
  Instant readiness_changed;
  Silences silences;  // as journaled
  Resources used;
  std::set<JobId> pods;
};

using GangId = std::pair<NamespaceId, Name>;

// The scheduler's picture of the cluster, with what has changed since it was last journaled.
class ClusterView : public Mirror::Listener {
 public:
  void begin_list(Collection /*collection*/) override {}
  void take(Message& message, const Moment& moment) override;
  void end_list(Collection collection, const Period& unseen) override;

  // Null if there is none.
  KnownPod* find(const JobId& uid);
  // Call it after any change to a pod.
  void note_change(KnownPod& known);
  // Brings its node's `used` up to date.
  void recount(KnownPod& known);
  void forget(const JobId& uid);
  bool has_changes() const {
    return !changed_pods.empty() || !changed_nodes.empty() || exclusions_.has_changed() || volumes_.has_changes() ||
           claims.has_changes();
  }
  // What other pods' anti-affinity asks of this one now.
  NodeConstraints exclusions_of(const KnownPod& known) const;
  // Marks the pods whose exclusions, volumes or claims are out of date as changed.
  void review();
  // Why the pod cannot be bound where it is placed, by all that is known now. Empty if it can.
  std::string_view objection_to(const KnownPod& known) const;

  absl::node_hash_map<JobId, KnownPod> pods;
  std::map<AgentId, KnownNode> nodes;
  Namespaces namespaces;
  NodeDevices devices;
  Claims claims;
  std::map<GangId, std::set<JobId>> gangs;

  std::set<JobId> changed_pods;
  std::set<AgentId> changed_nodes;
  std::set<GangId> changed_gangs;

 private:
  void take_pod(Pod pod, const Moment& moment);
  void take_node(Node node, const Moment& moment);
  void take_namespace(const Namespace& space, const Moment& moment);
  void take_slice(const DeviceSlice& slice, const Moment& moment);
  void end_pod_list(const Period& unseen);
  void leave_gang(const Pod& pod);

  Exclusions exclusions_;
  Volumes volumes_;
};

}  // namespace fairledger::kubernetes
