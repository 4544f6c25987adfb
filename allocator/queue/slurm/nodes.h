#pragma once

#include <memory>
#include <vector>

#include "allocator/books/books.h"
#include "allocator/queue/slurm/node_set.h"
#include "allocator/queue/slurm/rules.h"

namespace fairledger::slurm {

// The agents as Slurm sees them: which have room for what, now and as their work reaches its time limits.
// It lasts until an agent comes, goes or changes its size, or the policy changes.
class Nodes {
 public:
  // What a job needs on each of its nodes. Jobs that need the same share one.
  struct Need {
    Resources amounts;
    NodeSet large_enough;
    NodeSet with_room;
    std::uint64_t changes_seen = 0;
  };
  // From `time` on, this is free.
  struct Step {
    Instant time;
    Resources free;
  };
  struct Reserved {
    const Reservation* reservation;
    NodeSet nodes;
  };

  Nodes(internal::Books& books, const Rules& rules);

  std::size_t size() const { return agents_.size(); }
  internal::Agent& agent(NodeIndex node) const { return *agents_[node]; }
  std::int64_t weight_of(NodeIndex node) const { return weights_[node]; }
  NodeSet none() const { return NodeSet(size()); }
  // Those of the names that exist.
  NodeSet named(const std::vector<AgentId>& names) const;
  const NodeSet& all() const { return all_; }
  const std::map<Resources, NodeSet>& by_size() const { return by_size_; }
  // Those that are not draining.
  const NodeSet& up() const { return up_; }

  void note_holding_change(const internal::Agent& agent);
  void note_draining_change();

  std::shared_ptr<Need> need_for(const Resources& amounts);
  const NodeSet& with_room_for(Need& need);
  // One step for each time limit of its work, in order.
  const std::vector<Step>& future_of(NodeIndex node);
  // The steps of all nodes, with what is free after each.
  using Steps = absl::btree_map<std::pair<Instant, NodeIndex>, const Resources*>;
  const Steps& all_steps();

  // The first time limit after `time` on any node. `never` if there is none.
  Instant next_end_after(Instant time);

  // Those that have not ended by now, by their starts.
  const std::vector<Reserved>& reservations();

 private:
  void rescan(Need& need) const;

  internal::Books& books_;
  const Rules& rules_;
  std::vector<internal::Agent*> agents_;
  std::vector<std::int64_t> weights_;
  std::map<Resources, NodeSet> by_size_;
  NodeSet all_;
  NodeSet up_;
  NodeSet with_cpus_;
  std::vector<Reserved> reservations_;

  std::vector<NodeIndex> latest_changes_;
  std::uint64_t earlier_changes_ = 0;
  absl::flat_hash_map<Resources, std::shared_ptr<Need>> needs_;
  std::size_t needs_in_use_ = 0;  // when that was last counted
  std::vector<std::vector<Step>> futures_;
  NodeSet with_known_future_;
  Steps all_steps_;  // of the futures that are known
};

// When Slurm expects the task, or the tasks that the offer was cut for, to be gone.
Instant planned_end(const Rules& rules, const internal::Job* job, Instant start);

}  // namespace fairledger::slurm
