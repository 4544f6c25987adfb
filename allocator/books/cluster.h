#pragma once

#include <absl/container/node_hash_map.h>

#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include "allocator/books/entities.h"

namespace fairledger::internal {

// The agents, what is free on them, and which of them a cycle has to look at.
class Cluster {
 public:
  // Agents that are not draining and have something free.
  enum class Having : std::uint8_t {
    anything,
    cpus,
    changes,  // and that have changed since they were last parked
  };

  // The agents that some constraints admit.
  struct Admitted {
    site::NodeSet agents;                      // by index
    std::map<Resources, std::int64_t> shapes;  // as shapes()
  };

  Agent* find(const AgentId& id);
  const Agent* find(const AgentId& id) const {
    const auto found = agents_.find(id);
    return found == agents_.end() ? nullptr : &found->second;
  }
  // These two refuse a total that would overflow the cluster's.
  Agent& add(const AgentId& id, const Resources& total, bool draining);
  void reshape(Agent& agent, const Resources& total, bool draining);
  void remove(Agent& agent);
  void set_labels(Agent& agent, NodeLabels labels);
  bool has_labels() const { return agents_with_labels_ > 0; }
  // It is kept up to date, and lasts until the next cycle begins.
  const Admitted& admitted_by(const NodeConstraints& constraints) const;

  // Refuses to hold this much more beyond the agents' totals, if that could overflow.
  void check_further_overdraft(const Resources& more) const;

  // On each of the agents that it stands for.
  void hold(Agent& agent, const Resources& resources);
  void release(Agent& agent, const Resources& resources);

  // From now on, one agent stands for each run of like idle agents, so that a job costs the same however many it spans.
  // No agent may come, go or change afterwards. Call it after begin_cycle().
  void join_like_agents();
  // Leaves it standing for `width` agents, and lets the next stand for the rest.
  void narrow(Agent& agent, std::size_t width);
  Agent& at_rank(std::size_t rank) const { return *by_rank_[rank]; }
  Agent& at_index(site::NodeIndex index) const { return *by_index_[index]; }
  bool are_indexes_ranks() const { return are_indexes_ranks_; }
  // The next rank after this one whose agent is among those indexes, or else the number of agents.
  std::size_t next_among(const site::NodeSet& indexes, std::size_t rank) const;
  // Visits the agents that stand for those of the stretch. `visit` may release what they hold.
  template <class Visit>
  void for_each(const Stretch& stretch, Visit visit) const {
    for (std::size_t rank = stretch.first->rank; rank < stretch.first->rank + stretch.width;) {
      Agent& agent = at_rank(rank);
      rank += agent.width;
      visit(agent);
    }
  }

  // Every present agent, by name.
  const Resources& size() const { return size_; }
  // Free on agents that are not draining: the plain kinds, and then all of it by name.
  const Resources& pool() const { return pool_; }
  Resources free_by_name() const { return pool_ + special_free_; }
  // The totals of the agents that are not draining, with the number of each.
  const std::map<Resources, std::int64_t>& shapes() const { return shapes_; }
  // In id order.
  const std::map<AgentId, Agent*>& agents() const { return by_id_; }

  // Whether no agent is draining or overdrawn, or has anything reserved or revocable.
  bool is_regular() const { return irregular_agents_ == 0; }
  // Within a cycle on a regular cluster: how many tasks of this shape fit in what is free. The count for the last
  // shape is kept up to date, since one job waits for many cycles.
  TaskCount free_slots(const Resources& shape);

  // Cycles skip a parked agent, because nobody takes what is free on it. Any change to it, or wake(), ends that.
  void park(Agent& agent);
  void wake(Agent& agent) { update_sets(agent); }
  void wake_all() { woken_ = true; }

  // Fixes the order of the agents for a cycle: by id, or shuffled by `seed`.
  void begin_cycle(std::optional<std::uint64_t> seed);
  // The first agent at or after `position` in that order, which then points to it. Null at the end.
  Agent* next(Having having, std::size_t& position) const;
  // If not, a position is a rank.
  bool is_shuffled() const { return is_shuffled_; }
  template <class Visit>
  void for_each(Having having, Visit visit) const {
    for (std::size_t position = 0; Agent* const agent = next(having, position); ++position) {
      visit(*agent);
    }
  }

 private:
  void count_shape(const Agent& agent, int change);
  void enter(Agent& agent);
  void leave(Agent& agent);
  void update_sets(Agent& agent);
  void set_width(Agent& agent, std::size_t width);
  void join_if_alike(Agent& first, Agent& second);
  void join_neighbours(Agent& agent);
  Resources& free_total_of(const Kind& kind) { return kind.is_plain() ? pool_ : special_free_; }
  void check_overdraft(const Resources& size) const;
  void check_growth(const Resources& from, const Resources& to) const;
  const site::NodeSet& set_of(Having having) const;

  absl::node_hash_map<AgentId, Agent> agents_;
  std::map<AgentId, Agent*> by_id_;
  std::vector<Agent*> by_index_;
  std::vector<site::NodeIndex> free_indexes_;
  mutable absl::node_hash_map<NodeConstraints, Admitted> admitted_;
  Resources size_;
  Resources pool_;
  Resources special_free_;
  Resources overdraft_;  // held on agents beyond their totals, by name
  std::map<Resources, std::int64_t> shapes_;

  std::int64_t agents_with_labels_ = 0;
  std::int64_t irregular_agents_ = 0;
  Resources tallied_shape_;
  TaskCount tallied_slots_ = 0;

  bool ranked_ = true;  // if not, the sets wait for the next cycle
  bool are_indexes_ranks_ = true;
  bool woken_ = false;
  bool joins_ = false;
  std::vector<Agent*> by_rank_;
  std::vector<site::NodeIndex> indexes_by_rank_;
  std::vector<Agent*> shuffled_;
  bool is_shuffled_ = false;
  site::NodeSet with_anything_;  // these three by rank
  site::NodeSet with_cpus_;
  site::NodeSet with_changes_;
};

// The agent's place in the shuffled order of a cycle: lower goes first. Ledgers depend on it, so it never changes.
std::uint64_t shuffle_key(std::uint64_t seed, const AgentId& agent);

}  // namespace fairledger::internal
