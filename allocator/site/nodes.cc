#include "allocator/site/nodes.h"

namespace fairledger::site {

Nodes::Node& Nodes::node_at(NodeIndex index) {
  nodes_.resize(std::max(nodes_.size(), index + 1));
  return nodes_[index];
}

bool Nodes::set(NodeIndex index, const AgentId& id, const Resources& total, const NodeLabels& labels,
                bool is_draining) {
  Node& node = node_at(index);
  if (present_.contains(index) && node.total == total && node.labels == labels) {
    draining_.set(index, is_draining);
    return false;
  }
  remove(index);
  std::tie(node.id, node.total, node.labels, node.capacity) = std::tuple(id, total, labels, kinds_.amounts_of(total));
  indexes_[id] = index;
  total_ += total.by_name();
  sizes_.try_emplace(total, Size{total.by_name(), node.capacity}).first->second.nodes.set(index);
  present_.set(index);
  draining_.set(index, is_draining);
  with_labels_.set(index, !labels.empty());
  std::ranges::for_each(admitted_, [&](auto& entry) { entry.second.set(index, entry.first.admit(labels)); });
  note_change(index);
  const bool has_new_kinds = std::exchange(kinds_compiled_, kinds_.all().size()) != kinds_.all().size();
  for (const auto& [key, need] : needs_) {
    has_new_kinds ? compile(key, *need) : need->large_enough_.set(index, need->fits_in(node.capacity));
  }
  return true;
}

void Nodes::remove(NodeIndex index) {
  if (!present_.contains(index)) {
    return;
  }
  Node& node = nodes_[index];
  NodeSet& of_its_size = sizes_.at(node.total).nodes;
  for (NodeSet* set : {&present_, &draining_, &with_labels_, &of_its_size}) {
    set->set(index, false);
  }
  if (of_its_size.empty()) {
    sizes_.erase(node.total);
  }
  std::ranges::for_each(needs_, [&](auto& entry) { entry.second->large_enough_.set(index, false); });
  std::ranges::for_each(admitted_, [&](auto& entry) { entry.second.set(index, false); });
  indexes_.erase(node.id);
  total_ -= std::exchange(node.total, {}).by_name();
  node.capacity = {};
  note_change(index);
}

void Nodes::set_weight(NodeIndex index, std::int64_t weight) {
  nodes_[index].weight = weight;
  least_weight_ = std::min(least_weight_, weight);
}

void Nodes::hold(Part& part) {
  part.amounts = kinds_.amounts_of(part.held);
  part.amounts.parts = 1;
  Node& node = node_at(part.node);
  node.held += part.amounts;
  node.parts.add(part);
  ++parts_;
  if (ends_) {
    ends_->emplace(part.run->planned_end, part.node);
  }
  note_change(part.node);
}

void Nodes::release(Part& part) {
  nodes_[part.node].held -= part.amounts;
  nodes_[part.node].parts.remove(part);
  --parts_;
  if (ends_) {
    ends_->erase(ends_->find({part.run->planned_end, part.node}));
  }
  note_change(part.node);
}

void Nodes::note_change(NodeIndex index) {
  Node& node = nodes_[index];
  node.free = kinds_.are_plain() ? node.capacity - node.held
                                 : kinds_.amounts_of(left_of(node.total, kinds_.resources_of(node.held)));
  node.free.parts = -node.held.parts;
  with_free_cpus_.set(index, !node.free[KindIndex::cpus].is_zero());
  with_known_future_.set(index, false);
  if (latest_changes_.size() > 2 * nodes_.size()) {  // by then a scan of all is cheaper
    const auto dropped = static_cast<std::ptrdiff_t>(nodes_.size());
    earlier_changes_ += nodes_.size();
    latest_changes_.erase(latest_changes_.begin(), latest_changes_.begin() + dropped);
  }
  latest_changes_.push_back(index);
}

NodeSet Nodes::named(const std::vector<AgentId>& ids) const {
  NodeSet nodes;
  for (const AgentId& id : ids) {
    if (const auto found = indexes_.find(id); found != indexes_.end()) {
      nodes.set(found->second);
    }
  }
  return nodes;
}

const NodeSet& Nodes::admitted_by(const NodeConstraints& constraints) {
  constexpr std::size_t most_remembered = 4096;
  if (admitted_.size() > most_remembered) {
    admitted_.clear();
  }
  const auto [place, is_new] = admitted_.try_emplace(constraints);
  if (NodeSet& admitted = place->second; is_new) {
    present_.for_each([&](NodeIndex index) { admitted.set(index, constraints.admit(nodes_[index].labels)); });
  }
  return place->second;
}

Resources Nodes::size_of(const NodeSet& nodes) const {
  Resources sum;
  for (const auto& [total, size] : sizes_) {
    sum += size.by_name * (size.nodes & nodes).size();
  }
  return sum;
}

std::shared_ptr<Need> Nodes::need_for(const Resources& of_task, TaskCount tasks_on_node, const RoleId& role,
                                      bool is_exclusive) {
  if (needs_.size() > 2 * needs_in_use_ + 1000) {
    absl::erase_if(needs_, [](const auto& entry) { return entry.second.use_count() == 1; });
    needs_in_use_ = needs_.size();
  }
  const auto [place, is_new] =
      needs_.try_emplace({of_task, tasks_on_node, kinds_.are_plain() ? RoleId() : role, is_exclusive});
  if (is_new) {
    place->second = std::make_shared<Need>();
    compile(place->first, *place->second);
  }
  return place->second;
}

void Nodes::compile(const NeedKey& key, Need& need) const {
  const auto& [of_task, tasks_on_node, role, is_exclusive] = key;

  need = {};

  need.tasks_on_node_ = tasks_on_node;
  need.is_exclusive_ = is_exclusive;
  for (const auto& [name, amount] : of_task) {
    Need::Entry& entry = need.entries_.emplace_back(Need::Entry{amount});
    for (std::uint32_t index = 0; index < kinds_.all().size(); ++index) {
      const Kind& kind = kinds_.all()[index];
      if (kind == name ||
          (!role.empty() && kind.plain() == name && !Resources{{kind, amount}}.usable_by(role, true).empty())) {
        entry.kinds.push_back(KindIndex{index});
      }
    }
    need.needs_plain_cpus_ |= name == Kind::cpus() && entry.kinds.size() == 1;
  }
  for (const auto& [total, size] : sizes_) {
    if (need.fits_in(size.capacity)) {
      need.large_enough_ |= size.nodes;
    }
  }
  rescan(need);
}

void Nodes::rescan(Need& need) const {
  need.with_room_ = need.needs_plain_cpus_ ? need.large_enough_ & with_free_cpus_ : need.large_enough_;
  NodeSet(need.with_room_).for_each([&](NodeIndex index) {
    need.with_room_.set(index, need.fits_in(nodes_[index].free));
  });
  need.changes_seen_ = changes();
}

const NodeSet& Nodes::with_room_for(Need& need) {
  const std::uint64_t unseen = changes() - need.changes_seen_;
  if (need.changes_seen_ < earlier_changes_ ||
      (unseen > 16 && static_cast<std::int64_t>(unseen) > with_free_cpus_.size())) {
    rescan(need);
  }
  for (; need.changes_seen_ < changes(); ++need.changes_seen_) {
    const NodeIndex index = latest_changes_[need.changes_seen_ - earlier_changes_];
    need.with_room_.set(index, need.large_enough_.contains(index) && need.fits_in(nodes_[index].free));
  }
  return need.with_room_;
}

void Nodes::note_new_planned_ends() {
  with_known_future_.clear();
  ends_.reset();
  std::ranges::for_each(needs_, [](auto& entry) { entry.second->knows_times_ = false; });
}

const std::vector<Nodes::Step>& Nodes::future_of(NodeIndex index) {
  Node& node = nodes_[index];
  if (with_known_future_.contains(index)) {
    return node.future;
  }
  with_known_future_.set(index);
  absl::InlinedVector<std::pair<Instant, const Amounts*>, 16> ends;
  for (const Part* part : node.parts) {
    ends.emplace_back(part->run->planned_end, &part->amounts);
  }
  std::ranges::sort(ends, {}, [](const auto& end) { return end.first; });
  node.future.clear();
  Amounts held = node.held;
  for (std::size_t place = 0; place < ends.size(); ++place) {
    held -= *ends[place].second;
    if (place + 1 == ends.size() || ends[place + 1].first != ends[place].first) {
      node.future.push_back({ends[place].first, node.capacity - held});
    }
  }
  return node.future;
}

const Amounts& Nodes::free_by(NodeIndex index, Instant time) {
  const std::vector<Step>& steps = future_of(index);
  const auto coming = std::ranges::upper_bound(steps, time, {}, &Step::time);
  return coming == steps.begin() ? nodes_[index].free : std::prev(coming)->free;
}

void Nodes::find_time_of_room(Need& need, NodeIndex index) {
  Instant time = never;
  if (need.large_enough_.contains(index) && !need.fits_in(nodes_[index].free)) {
    const std::vector<Step>& steps = future_of(index);
    const auto first = std::ranges::partition_point(steps, [&](const Step& step) { return !need.fits_in(step.free); });
    time = first == steps.end() ? never : first->time;
  }
  if (const Instant before = std::exchange(need.room_from_[index], time); before != time) {
    need.by_room_from_.erase({before, index});
    if (time != never) {
      need.by_room_from_.emplace(time, index);
    }
  }
}

NodeSet Nodes::all() const {
  NodeSet nodes;
  for (NodeIndex index = 0; index < nodes_.size(); ++index) {
    nodes.set(index);
  }
  return nodes;
}

NodeSet Nodes::changed_since(std::uint64_t seen) const {
  if (seen < earlier_changes_) {
    return all();
  }
  NodeSet changed;
  std::ranges::for_each(std::span(latest_changes_).subspan(seen - earlier_changes_),
                        [&](NodeIndex index) { changed.set(index); });
  return changed;
}

void Nodes::find_times_of_room(Need& need) {
  std::uint64_t& seen = need.changes_seen_for_times_;

  if (seen == changes() && need.knows_times_) {
    return;
  }
  need.room_from_.resize(nodes_.size(), never);
  const NodeSet changed = std::exchange(need.knows_times_, true) ? changed_since(seen) : all();
  seen = changes();
  changed.for_each([&](NodeIndex index) { find_time_of_room(need, index); });
}

NodeSet Nodes::with_room_by(Need& need, const NodeSet& among, Instant time) {
  find_times_of_room(need);
  NodeSet nodes = with_room_for(need);
  for (auto next = need.by_room_from_.begin(); next != need.by_room_from_.end() && next->first <= time; ++next) {
    nodes.set(next->second);
  }
  return nodes &= among;
}

Instant Nodes::earliest_room(Need& need, const NodeSet& among, TaskCount count, Instant latest) {
  TaskCount missing = std::max<TaskCount>(count, 1);
  missing -= with_room_for(need).count_in_common(among, missing);
  if (missing == 0) {
    return Instant::min();
  }
  find_times_of_room(need);
  for (auto next = need.by_room_from_.begin(); next != need.by_room_from_.end() && next->first <= latest; ++next) {
    missing -= among.contains(next->second) ? 1 : 0;
    if (missing == 0) {
      return next->first;
    }
  }
  return never;
}

const Nodes::Ends& Nodes::ends() {
  if (!ends_) {
    ends_.emplace();
    for (const Node& node : nodes_) {
      std::ranges::for_each(node.parts, [&](const Part* part) { ends_->emplace(part->run->planned_end, part->node); });
    }
  }
  return *ends_;
}

Instant Nodes::next_end_after(Instant time) {
  const auto next = ends().upper_bound({time, nodes_.size()});
  return next == ends().end() ? never : next->first;
}

}  // namespace fairledger::site
