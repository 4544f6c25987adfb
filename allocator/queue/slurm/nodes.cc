#include "allocator/queue/slurm/nodes.h"

namespace fairledger::slurm {

Instant planned_end(const Rules& rules, const internal::Job* job, Instant start) {
  return start + (job == nullptr ? std::chrono::days(365) : rules.time_limit_of(job->declared));
}

Nodes::Nodes(internal::Books& books, const Rules& rules) : books_(books), rules_(rules) {
  books.cluster.begin_cycle(std::nullopt);  // which numbers the agents
  all_ = with_cpus_ = with_known_future_ = NodeSet(books.cluster.agents().size());
  for (const auto& [id, agent] : books.cluster.agents()) {
    const auto weight = rules.node_weights.find(id);
    agents_.push_back(agent);
    weights_.push_back(weight == rules.node_weights.end() ? 1 : weight->second);
    by_size_.try_emplace(agent->total, books.cluster.agents().size()).first->second.set(agent->rank);
    all_.set(agent->rank);
    with_cpus_.set(agent->rank, !agent->free[Kind::cpus()].is_zero());
  }
  futures_.resize(size());
  note_draining_change();
  for (const Reservation& reservation : rules.reservations) {
    if (reservation.to > std::max(books.now, reservation.from)) {
      reservations_.push_back({&reservation, named(reservation.nodes)});
    }
  }
}

NodeSet Nodes::named(const std::vector<AgentId>& names) const {
  NodeSet found = none();
  for (const AgentId& id : names) {
    if (const internal::Agent* const known = books_.cluster.find(id)) {
      found.set(known->rank);
    }
  }
  return found;
}

void Nodes::note_draining_change() {
  up_ = none();
  for (const internal::Agent* each : agents_) {
    up_.set(each->rank, !each->draining);
  }
}

void Nodes::note_holding_change(const internal::Agent& agent) {
  with_cpus_.set(agent.rank, !agent.free[Kind::cpus()].is_zero());
  with_known_future_.set(agent.rank, false);
  if (latest_changes_.size() > 2 * size()) {  // by then a scan of all is cheaper
    earlier_changes_ += latest_changes_.size();
    latest_changes_.clear();
  }
  latest_changes_.push_back(agent.rank);
}

std::shared_ptr<Nodes::Need> Nodes::need_for(const Resources& amounts) {
  if (needs_.size() > 2 * needs_in_use_ + 1000) {
    absl::erase_if(needs_, [](const auto& entry) { return entry.second.use_count() == 1; });
    needs_in_use_ = needs_.size();
  }
  std::shared_ptr<Need>& need = needs_[amounts];
  if (need == nullptr) {
    need = std::make_shared<Need>(Need{amounts, none()});
    for (const auto& [total, nodes] : by_size_) {
      if (total.covers(amounts)) {
        need->large_enough |= nodes;
      }
    }
    rescan(*need);
  }
  return need;
}

void Nodes::rescan(Need& need) const {
  need.with_room = none();
  const NodeSet possible = need.amounts[Kind::cpus()].is_zero() ? need.large_enough : need.large_enough & with_cpus_;
  possible.for_each([&](NodeIndex node) { need.with_room.set(node, agents_[node]->free.covers(need.amounts)); });
  need.changes_seen = earlier_changes_ + latest_changes_.size();
}

const NodeSet& Nodes::with_room_for(Need& need) {
  const std::uint64_t unseen = earlier_changes_ + latest_changes_.size() - need.changes_seen;
  if (need.changes_seen < earlier_changes_ || (unseen > 16 && static_cast<std::int64_t>(unseen) > with_cpus_.size())) {
    rescan(need);
  }
  for (; need.changes_seen < earlier_changes_ + latest_changes_.size(); ++need.changes_seen) {
    const NodeIndex node = latest_changes_[need.changes_seen - earlier_changes_];
    need.with_room.set(node, agents_[node]->free.covers(need.amounts));
  }
  return need.with_room;
}

const std::vector<Nodes::Step>& Nodes::future_of(NodeIndex node) {
  std::vector<Step>& steps = futures_[node];
  if (with_known_future_.contains(node)) {
    return steps;
  }
  with_known_future_.set(node);
  const internal::Agent& own = *agents_[node];
  absl::InlinedVector<std::pair<Instant, const Resources*>, 16> ends;
  for (const internal::Task* task : own.tasks) {
    ends.emplace_back(planned_end(rules_, task->job, task->started), &task->held);
  }
  for (const internal::OpenOffer* open : own.offers) {
    ends.emplace_back(planned_end(rules_, open->jobs.empty() ? nullptr : open->jobs.front(), open->made),
                      &open->offer.resources);
  }
  std::ranges::sort(ends, {}, [](const auto& end) { return end.first; });
  for (const Step& step : steps) {
    all_steps_.erase({step.time, node});
  }
  steps.clear();
  steps.reserve(ends.size());
  Resources held = own.held;
  for (std::size_t index = 0; index < ends.size(); ++index) {
    held -= *ends[index].second;
    if (index + 1 == ends.size() || ends[index + 1].first != ends[index].first) {
      steps.push_back({ends[index].first, own.total - held});
      all_steps_.emplace(std::pair(ends[index].first, node), &steps.back().free);
    }
  }
  return steps;
}

const Nodes::Steps& Nodes::all_steps() {
  (all_ - with_known_future_).for_each([&](NodeIndex node) { future_of(node); });
  return all_steps_;
}

Instant Nodes::next_end_after(Instant time) {
  const auto next = all_steps().upper_bound({time, size()});
  return next == all_steps_.end() ? never : next->first.first;
}

const std::vector<Nodes::Reserved>& Nodes::reservations() {
  const auto is_over = [&](const Reserved& reserved) { return reserved.reservation->to <= books_.now; };
  const auto has_begun = [&](const Reserved& reserved) { return reserved.reservation->from <= books_.now; };
  const auto coming = std::ranges::partition_point(reservations_, has_begun);
  reservations_.erase(std::remove_if(reservations_.begin(), coming, is_over), coming);
  return reservations_;
}

}  // namespace fairledger::slurm
