#include "allocator/books/cluster.h"

#include <algorithm>

#include "allocator/resource_text.h"

namespace fairledger::internal {
namespace {}  // namespace

std::uint64_t shuffle_key(std::uint64_t seed, const AgentId& agent) {
  const auto mix = [](std::uint64_t x) {  // the finalizer of SplitMix64
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  };
  std::uint64_t key = mix(seed);
  for (const char byte : agent.text()) {
    key = mix(key + static_cast<unsigned char>(byte));
  }
  return key;
}

Agent* Cluster::find(const AgentId& id) {
  const auto found = agents_.find(id);
  return found == agents_.end() ? nullptr : &found->second;
}

void Cluster::check_growth(const Resources& from, const Resources& to) const {
  Resources grown = size_ - from;
  for (const auto& [kind, amount] : to) {
    grown.add(kind.plain(), amount);
    if (grown[kind.plain()] > Amount::max()) {
      refuse("the cluster would have more than 10^15 {}", kind.plain().text());
    }
  }
  if (grown.size() > max_kinds) {
    refuse("the cluster would have more than {} resources", max_kinds);
  }
  check_overdraft(grown);
}

// Tasks outlive the shrinking of their agent, so all holdings together can exceed the cluster. They must not overflow.
void Cluster::check_overdraft(const Resources& size) const {
  for (const auto& [name, amount] : overdraft_) {
    if (amount > Amount::max() * 7 - size[name]) {
      refuse("the cluster and what tasks hold beyond their agents would come to more than 7 * 10^15 {}", name.text());
    }
  }
}

void Cluster::check_further_overdraft(const Resources& more) const {
  const Resources all = overdraft_ + more.by_name();
  if (!more.empty() && (all.size() > max_kinds ||
                        std::ranges::any_of(all, [](const Resource& each) { return each.amount > Amount::max(); }))) {
    refuse("tasks would hold more than 10^15 of a resource beyond their agents, or more than {} resources", max_kinds);
  }
}

Agent& Cluster::add(const AgentId& id, const Resources& total, bool draining) {
  check_growth({}, total);
  Agent& agent = agents_[id];
  by_id_.emplace(id, &agent);
  ranked_ = false;
  agent.id = id;
  if (free_indexes_.empty()) {
    free_indexes_.push_back(by_index_.size());
    by_index_.emplace_back();
  }
  agent.index = free_indexes_.back();
  free_indexes_.pop_back();
  by_index_[agent.index] = &agent;
  reshape(agent, total, draining);
  return agent;
}

void Cluster::count_shape(const Agent& agent, int change) {
  const auto count_in = [&](std::map<Resources, std::int64_t>& shapes) {
    shapes[agent.total] += agent.draining || agent.total.empty() ? 0 : change;
    if (shapes[agent.total] == 0) {
      shapes.erase(agent.total);
    }
  };
  count_in(shapes_);
  for (auto& [constraints, admitted] : admitted_) {
    if (change > 0) {
      admitted.agents.set(agent.index, constraints.admit(agent.labels));
    }
    if (admitted.agents.contains(agent.index)) {
      count_in(admitted.shapes);
    }
  }
}

const Cluster::Admitted& Cluster::admitted_by(const NodeConstraints& constraints) const {
  const auto [place, is_new] = admitted_.try_emplace(constraints);
  for (auto entry = by_id_.begin(); is_new && entry != by_id_.end(); ++entry) {
    const Agent& agent = *entry->second;
    place->second.agents.set(agent.index, constraints.admit(agent.labels));
    if (place->second.agents.contains(agent.index) && !agent.draining && !agent.total.empty()) {
      ++place->second.shapes[agent.total];
    }
  }
  return place->second;
}

std::size_t Cluster::next_among(const site::NodeSet& indexes, std::size_t rank) const {
  for (++rank; rank < indexes_by_rank_.size() && !indexes.contains(indexes_by_rank_[rank]);) {
    ++rank;
  }
  return rank;
}

void Cluster::reshape(Agent& agent, const Resources& total, bool draining) {
  expect(!joins_, "agents that are joined do not change");
  check_growth(agent.size, total);
  agent.refusing_all.clear();
  tallied_shape_ = {};
  leave(agent);
  count_shape(agent, -1);
  size_ -= agent.size;
  agent.total = total;
  agent.size = total.by_name();
  agent.plain = total.is_plain();
  agent.draining = draining;
  size_ += agent.size;
  count_shape(agent, +1);
  enter(agent);
}

void Cluster::set_labels(Agent& agent, NodeLabels labels) {
  agents_with_labels_ += (labels.empty() ? 0 : 1) - (agent.labels.empty() ? 0 : 1);
  count_shape(agent, -1);
  agent.labels = std::move(labels);
  count_shape(agent, +1);
}

void Cluster::remove(Agent& agent) {
  set_labels(agent, {});
  expect(agent.held.empty() && agent.tasks.empty() && agent.offers.empty(), "an agent that leaves holds nothing");
  reshape(agent, {}, /*draining=*/true);
  leave(agent);
  ranked_ = false;
  const AgentId id = agent.id;
  by_id_.erase(id);
  free_indexes_.push_back(agent.index);
  agents_.erase(id);
}

void Cluster::leave(Agent& agent) {
  irregular_agents_ -= agent.is_regular() ? 0 : 1;
  overdraft_ -= std::exchange(agent.overdraft, {});
  if (!agent.draining) {
    for (const auto& [kind, amount] : agent.free) {
      free_total_of(kind) -= {{kind.plain(), amount}};
    }
  }
}

void Cluster::enter(Agent& agent) {
  agent.overdrawn = !agent.total.covers(agent.held);
  if (agent.overdrawn) {
    agent.overdraft = (agent.held - agent.total).by_name();
    overdraft_ += agent.overdraft;
  }
  irregular_agents_ += agent.is_regular() ? 0 : 1;
  agent.free = agent.overdrawn ? left_of(agent.total, agent.held) : agent.total - agent.held;
  if (!agent.draining) {
    for (const auto& [kind, amount] : agent.free) {
      free_total_of(kind).add(kind.plain(), amount);
    }
  }
  update_sets(agent);
}

void Cluster::hold(Agent& agent, const Resources& resources) {
  agent.held += resources;
  if (agent.is_regular() && agent.free.covers(resources)) {
    agent.free -= resources;
    for (const auto& [kind, amount] : resources) {
      pool_.set(kind, pool_[kind] - amount * static_cast<TaskCount>(agent.width));
    }
    update_sets(agent);
  } else {
    leave(agent);
    enter(agent);
    check_overdraft({});
  }
}

void Cluster::release(Agent& agent, const Resources& resources) {
  expect(agent.held.covers(resources), "an agent releases only what is held on it");
  agent.held -= resources;
  if (agent.is_regular()) {
    agent.free += resources;
    for (const auto& [kind, amount] : resources) {
      pool_.add(kind, amount * static_cast<TaskCount>(agent.width));
    }
    update_sets(agent);
  } else {
    leave(agent);
    enter(agent);
  }
  if (joins_ && agent.held.empty()) {
    join_neighbours(agent);
  }
}

void Cluster::set_width(Agent& agent, std::size_t width) {
  agent.width = width;
  if (width > 0) {
    at_rank(agent.rank + width - 1).run_first = &agent;
  }
  update_sets(agent);
}

// Only idle agents are joined, so the ends of a stretch that a task holds stay the ends of runs.
void Cluster::join_if_alike(Agent& first, Agent& second) {
  if (first.held.empty() && second.held.empty() && first.is_regular() && second.is_regular() &&
      first.total == second.total) {
    set_width(first, first.width + second.width);
    set_width(second, 0);
  }
}

void Cluster::join_neighbours(Agent& agent) {
  if (const std::size_t next = agent.rank + agent.width; next < by_rank_.size()) {
    join_if_alike(agent, at_rank(next));
  }
  if (agent.rank > 0) {
    join_if_alike(*at_rank(agent.rank - 1).run_first, agent);
  }
}

void Cluster::join_like_agents() {
  if (std::exchange(joins_, true)) {
    return;
  }
  for (Agent* agent : by_rank_) {
    agent->run_first = agent;
    if (agent->rank > 0) {
      join_if_alike(*at_rank(agent->rank - 1).run_first, *agent);
    }
  }
}

void Cluster::narrow(Agent& agent, std::size_t width) {
  expect(width > 0 && width <= agent.width, "a run of agents is cut within its width");
  if (width < agent.width) {
    Agent& rest = at_rank(agent.rank + width);
    rest.held = agent.held;
    rest.free = agent.free;
    rest.forecast = agent.forecast;
    rest.forecast_number = agent.forecast_number;
    set_width(rest, agent.width - width);
    set_width(agent, width);
  }
}

TaskCount Cluster::free_slots(const Resources& shape) {
  if (shape != tallied_shape_) {
    tallied_shape_ = shape;
    tallied_slots_ = 0;
    for (auto rank = with_anything_.next(0); rank; rank = with_anything_.next(*rank + 1)) {
      Agent& agent = *by_rank_[*rank];
      agent.tallied = agent.free.count_of(shape) * static_cast<TaskCount>(agent.width);
      tallied_slots_ += agent.tallied;
    }
  }
  return tallied_slots_;
}

void Cluster::update_sets(Agent& agent) {
  const TaskCount slots =
      tallied_shape_.empty() ? 0 : agent.free.count_of(tallied_shape_) * static_cast<TaskCount>(agent.width);
  tallied_slots_ += slots - agent.tallied;
  agent.tallied = slots;
  if (ranked_) {
    const bool open = agent.width > 0 && !agent.draining && !agent.free.empty();
    with_anything_.set(agent.rank, open);
    with_changes_.set(agent.rank, open);
    with_cpus_.set(agent.rank, open && (!agent.plain || !agent.free[Kind::cpus()].is_zero()));
  }
}

void Cluster::park(Agent& agent) { with_changes_.set(agent.rank, false); }

void Cluster::begin_cycle(std::optional<std::uint64_t> seed) {
  constexpr std::size_t most_remembered = 4096;
  if (admitted_.size() > most_remembered) {
    admitted_.clear();
  }
  if (!ranked_) {
    ranked_ = true;
    by_rank_.clear();
    indexes_by_rank_.clear();
    are_indexes_ranks_ = true;
    std::ranges::for_each(std::array{&with_anything_, &with_cpus_, &with_changes_}, &site::NodeSet::clear);
    for (const auto& [id, agent] : by_id_) {
      agent->rank = by_rank_.size();
      by_rank_.push_back(agent);
      indexes_by_rank_.push_back(agent->index);
      are_indexes_ranks_ &= agent->index == agent->rank;
      update_sets(*agent);
    }
  }
  if (std::exchange(woken_, false)) {
    with_changes_ = with_anything_;
  }
  is_shuffled_ = seed.has_value();
  if (seed) {
    std::vector<std::pair<std::uint64_t, std::size_t>> keys;
    for (auto rank = with_anything_.next(0); rank; rank = with_anything_.next(*rank + 1)) {
      keys.emplace_back(shuffle_key(*seed, by_rank_[*rank]->id), *rank);
    }
    std::ranges::sort(keys);
    shuffled_.clear();
    for (const auto& [key, rank] : keys) {
      shuffled_.push_back(by_rank_[rank]);
    }
  }
}

const site::NodeSet& Cluster::set_of(Having having) const {
  if (having == Having::changes) {
    return with_changes_;
  }
  return having == Having::cpus ? with_cpus_ : with_anything_;
}

Agent* Cluster::next(Having having, std::size_t& position) const {
  const site::NodeSet& set = set_of(having);
  if (is_shuffled_) {
    while (position < shuffled_.size() && !set.contains(shuffled_[position]->rank)) {
      ++position;
    }
    return position < shuffled_.size() ? shuffled_[position] : nullptr;
  }
  position = set.next(position).value_or(by_rank_.size());
  return position < by_rank_.size() ? by_rank_[position] : nullptr;
}

}  // namespace fairledger::internal
