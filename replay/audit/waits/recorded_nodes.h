#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <vector>

#include "allocator/queue/slurm/node_set.h"
#include "allocator/queue/slurm/selection.h"
#include "replay/audit/waits/queue_record.h"

namespace fairledger::audit {

using slurm::NodeIndex;
using slurm::NodeSet;

// The nodes of a recorded cluster, and what runs on each. Its sets have a place for every node that there ever is.
class RecordedNodes {
 public:
  struct Part {
    NodeIndex node;
    Resources held;
  };
  struct Run {
    const RecordedJob* job = nullptr;
    Name partition;
    Instant planned_end;
    Resources held;           // of what the cluster ever has
    std::vector<Part> parts;  // none if the record does not say where it ran
  };
  // What a job needs, and where it may go.
  struct Need {
    slurm::Shape shape;
    RoleId role;
    NodeSet partition;
    NodeSet nodes;  // of the partition, those that are large enough
    bool takes_any_node = false;
    bool can_ever_fit = false;
    Wishes with_ports;  // empty if it has none
  };

  // The record must outlive it.
  explicit RecordedNodes(const QueueRecord& record);

  // Changes of agents; other events do nothing.
  void follow(const Event& event);
  void add_to_partition(const Name& partition, const AgentId& node);
  // After such changes, and before the next question. The rules must last until the next call.
  void settle(const slurm::Rules& rules);

  const Run& start(JobIndex index, const RecordedJob& job);
  void end(JobIndex index);

  const std::map<JobIndex, Run>& runs() const { return runs_; }
  // What the runs whose place is unknown hold, by partition.
  const std::map<Name, Resources>& unplaced() const { return unplaced_; }
  // Those with a part on any of these nodes, each once.
  std::vector<const Run*> runs_on(const NodeSet& nodes) const;
  const AgentId& id_of(NodeIndex node) const { return nodes_[node].id; }
  // How many nodes there ever are.
  std::size_t ever() const { return nodes_.size(); }
  NodeSet none() const { return NodeSet(ever()); }
  const NodeSet& present() const { return present_; }
  const NodeSet& draining() const { return draining_; }
  NodeSet named(const std::vector<AgentId>& ids) const;
  // `list` may name several, with commas. One that is unknown has all nodes.
  const NodeSet& partition(const Name& list);
  const Resources& cluster() const { return cluster_; }
  Resources size_of(const NodeSet& nodes) const;

  // Resources that the cluster has none of bind nobody, and are left out, unless its nodes are known with their traits.
  Need need_of(const JobSubmitted& job, const Name& partition);
  bool fits_when_empty(const Need& need, const NodeSet& nodes) const;
  // With `by`, what has reached its time limit by then is taken to be gone.
  bool fits(const Need& need, const NodeSet& nodes, std::optional<Instant> by = std::nullopt);
  // False only if the run has surely taken no room that this need could have used.
  bool may_have_taken_room(const Run& run, const Need& need) const;
  // On any of its nodes, now.
  bool fits(const Need& need);
  // Of what it needs, the one that is free for the fewest of its tasks.
  Kind scarcest(const Need& need, const NodeSet& nodes);
  // What of the run lies on these nodes. One whose place is unknown counts whole, if its partition has some of them.
  Resources held_on(const Run& run, const NodeSet& nodes);

 private:
  struct Node {
    AgentId id;
    Resources total;
    Resources held;
    Resources free;
    std::vector<std::pair<const Run*, const Part*>> parts;
    Traits traits;
  };

  const NodeSet& admitted_by(const Wishes& wishes);

  std::vector<Part> parts_of(const RecordedJob& job, const Resources& held) const;
  void review(NodeIndex index);
  Resources unplaced_within(const NodeSet& nodes, std::optional<Instant> by);
  bool totals_suffice(const Need& need, const NodeSet& nodes, std::optional<Instant> by);

  std::vector<Node> nodes_;
  absl::flat_hash_map<AgentId, NodeIndex> indexes_;
  Resources kinds_;  // that any node ever has
  bool has_reserved_kinds_ = false;
  NodeSet present_;
  NodeSet draining_;
  NodeSet with_free_cpus_;
  std::map<Resources, NodeSet> by_size_;
  bool sizes_are_stale_ = true;
  Resources cluster_;

  const slurm::Rules* rules_ = nullptr;
  std::map<Name, NodeSet> seen_partitions_;
  std::map<Name, NodeSet> partitions_;
  const std::map<Name, Wishes>& named_wishes_;
  std::map<Wishes, NodeSet> admitted_;
  bool has_traits_ = false;  // any node, ever
  std::map<JobIndex, Run> runs_;
  std::map<Name, Resources> unplaced_;
  Resources placed_;
};

}  // namespace fairledger::audit
