#pragma once

#include <absl/container/btree_set.h>

#include <memory>
#include <numeric>

#include <optional>
#include "allocator/site/amounts.h"
#include "allocator/site/indexed_list.h"
#include "allocator/site/rules/limits.h"

namespace fairledger::site {

struct Run;

// What a run holds on one node.
struct Part {
  NodeIndex node = 0;
  Resources held;
  Amounts amounts;  // the same; Nodes fills in this and the rest
  const Run* run = nullptr;
  std::size_t place_on_node = 0;
};

// Work on the site: a job, some tasks of one, or an offer. Its owner keeps it in place from its start to its end.
struct Run {
  const JobSubmitted* job = nullptr;  // if null, it is expected to last a year, and no limit counts it
  JobId id;                           // runs that share one count as one job, and those with none as no job
  RoleId role;
  UserId user;
  UserId payer;  // whose usage it adds to; empty for an offer
  Name partition;
  Instant started;
  Resources held;                      // by name
  absl::InlinedVector<Part, 1> parts;  // none if a record does not say where it ran

  // State fills these in.
  const Terms* terms = nullptr;
  Instant planned_end;
  std::size_t place_among_runs = 0;
};

// What a job needs on each of its nodes, and which nodes have that. Jobs that need the same share one.
class Need {
 public:
  bool fits_in(const Amounts& free) const {
    return is_open(free) && std::ranges::all_of(entries_, [&](const Entry& entry) {
             return entry.in(free) >= entry.amount * tasks_on_node_;
           });
  }
  TaskCount tasks_in(const Amounts& free) const {
    TaskCount tasks = is_open(free) ? max_tasks_of_a_job : 0;
    std::ranges::for_each(entries_,
                          [&](const Entry& entry) { tasks = std::min(tasks, entry.in(free) / entry.amount); });
    return tasks;
  }
  // The nodes that would have room if they were empty.
  const NodeSet& large_enough() const { return large_enough_; }

 private:
  friend class Nodes;

  // One resource of one task.
  struct Entry {
    Amount in(const Amounts& free) const {
      return std::accumulate(kinds.begin(), kinds.end(), Amount(),
                             [&](Amount sum, KindIndex kind) { return sum + free[kind]; });
    }

    Amount amount;
    absl::InlinedVector<KindIndex, 1> kinds;  // that it may be taken from
  };

  bool is_open(const Amounts& free) const { return !is_exclusive_ || free.parts == 0; }

  absl::InlinedVector<Entry, 3> entries_;
  bool is_exclusive_ = false;
  TaskCount tasks_on_node_ = 1;
  bool needs_plain_cpus_ = false;
  NodeSet large_enough_;
  NodeSet with_room_;
  std::uint64_t changes_seen_ = 0;
  std::vector<Instant> room_from_;  // by node; `never` for one that has room now, or is too small
  absl::btree_set<std::pair<Instant, NodeIndex>> by_room_from_;  // the others
  bool knows_times_ = false;
  std::uint64_t changes_seen_for_times_ = 0;
};

// The nodes, and which have room for what: now, and as their work reaches its time limits.
class Nodes {
 public:
  // From `time` on, this is free.
  struct Step {
    Instant time;
    Amounts free;
  };

  struct Node {
    AgentId id;
    Resources total;
    NodeLabels labels;
    std::int64_t weight = 1;
    Amounts capacity;
    Amounts held;
    Amounts free;
    IndexedList<Part, &Part::place_on_node> parts;
    std::vector<Step> future;
  };

  struct Size {
    Resources by_name;
    Amounts capacity;
    NodeSet nodes;
  };

  // Adds or changes a node. Returns whether more has changed than whether it drains.
  bool set(NodeIndex index, const AgentId& id, const Resources& total, const NodeLabels& labels, bool is_draining);
  // What runs on it may stay.
  void remove(NodeIndex index);
  void set_weight(NodeIndex index, std::int64_t weight);
  // A part may lie on a node that is not there.
  void hold(Part& part);
  void release(Part& part);
  void note_new_planned_ends();

  const Node& operator[](NodeIndex index) const { return nodes_[index]; }
  Kinds& kinds() { return kinds_; }
  const NodeSet& present() const { return present_; }
  const NodeSet& draining() const { return draining_; }
  // No node has a lower one.
  std::int64_t least_weight() const { return least_weight_; }
  // How often a node or its work has changed, and which nodes may have since that was `seen`.
  std::uint64_t changes() const { return earlier_changes_ + latest_changes_.size(); }
  NodeSet changed_since(std::uint64_t seen) const;
  bool are_idle() const { return parts_ == 0; }
  bool have_labels() const { return !with_labels_.empty(); }
  // Those of the names that are there.
  NodeSet named(const std::vector<AgentId>& ids) const;
  // It lasts until the next call.
  const NodeSet& admitted_by(const NodeConstraints& constraints);
  const std::map<Resources, Size>& sizes() const { return sizes_; }
  // These three are by name.
  const Resources& total() const { return total_; }
  Resources size_of(const NodeSet& nodes) const;
  Resources free_on(NodeIndex index) const { return kinds_.resources_of(nodes_[index].free).by_name(); }

  // With a `role`, it may also take revocable resources, and those that are reserved for that role.
  std::shared_ptr<Need> need_for(const Resources& of_task, TaskCount tasks_on_node, const RoleId& role,
                                 bool is_exclusive = false);
  const NodeSet& with_room_for(Need& need);
  const std::vector<Step>& future_of(NodeIndex index);
  // Once the work that is due by then has ended.
  const Amounts& free_by(NodeIndex index, Instant time);
  // Of these nodes, those that have room by then, if work lasts to its time limits.
  NodeSet with_room_by(Need& need, const NodeSet& among, Instant time);
  // From when so many of them have room: Instant::min() if they have now, and `never` if not by `latest`.
  Instant earliest_room(Need& need, const NodeSet& among, TaskCount count, Instant latest = never);

  // The time limit of each part of the running work, with its node.
  using Ends = absl::btree_multiset<std::pair<Instant, NodeIndex>>;
  const Ends& ends();
  // The first time limit after `time` on any node. `never` if there is none.
  Instant next_end_after(Instant time);

 private:
  using NeedKey = std::tuple<Resources, TaskCount, RoleId, bool>;

  Node& node_at(NodeIndex index);
  NodeSet all() const;  // also those that are not there
  void note_change(NodeIndex index);
  void compile(const NeedKey& key, Need& need) const;
  void rescan(Need& need) const;

  void find_time_of_room(Need& need, NodeIndex index);
  void find_times_of_room(Need& need);

  Kinds kinds_;
  std::size_t kinds_compiled_ = 0;
  std::vector<Node> nodes_;
  absl::flat_hash_map<AgentId, NodeIndex> indexes_;
  std::map<Resources, Size> sizes_;
  Resources total_;
  std::int64_t parts_ = 0;
  std::int64_t least_weight_ = INT64_MAX;
  NodeSet present_;
  NodeSet draining_;
  NodeSet with_labels_;
  NodeSet with_free_cpus_;
  absl::flat_hash_map<NodeConstraints, NodeSet> admitted_;

  std::vector<NodeIndex> latest_changes_;
  std::uint64_t earlier_changes_ = 0;
  absl::flat_hash_map<NeedKey, std::shared_ptr<Need>> needs_;
  std::size_t needs_in_use_ = 0;  // when that was last counted

  NodeSet with_known_future_;
  std::optional<Ends> ends_;  // kept from when it is first asked for
};

}  // namespace fairledger::site
