#include "replay/audit/waits/recorded_nodes.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "allocator/text.h"
#include "replay/audit/waits/seen_nodes.h"

namespace fairledger::audit {
namespace {

Resources only_kinds_of(const Resources& known, const Resources& amounts) {
  Resources kept;
  for (const auto& [kind, amount] : amounts) {
    kept.add(kind, known[kind.plain()].is_zero() ? Amount() : amount);
  }
  return kept;
}

}  // namespace

RecordedNodes::RecordedNodes(const QueueRecord& record) : named_wishes_(record.wishes) {
  std::set<AgentId> ids;
  const auto meet = [&](const Resources& size) {
    kinds_ = max(std::move(kinds_), size.by_name());
    has_reserved_kinds_ |= !size.is_plain();
  };
  for (const TimedEvent& timed : record.config_changes) {
    if (const auto* const added = std::get_if<AgentAdded>(&timed.event)) {
      ids.insert(added->agent);
      meet(added->resources);
    } else if (const auto* const updated = std::get_if<AgentUpdated>(&timed.event)) {
      meet(updated->resources.value_or(Resources()));
      has_traits_ |= !updated->traits.value_or(Traits()).empty();
    }
  }
  for (const AgentId& id : ids) {
    indexes_[id] = nodes_.size();
    nodes_.push_back({id});
  }
  present_ = draining_ = with_free_cpus_ = none();
}

void RecordedNodes::follow(const Event& event) {
  const auto resize = [&](const AgentId& id, const Resources& total, bool is_present) {
    const NodeIndex node = indexes_.at(id);
    nodes_[node].total = total;
    present_.set(node, is_present);
    sizes_are_stale_ = true;
    review(node);
  };
  const auto set_traits = [&](const AgentId& id, const Traits& traits) {
    const NodeIndex node = indexes_.at(id);
    nodes_[node].traits = traits;
    std::ranges::for_each(admitted_, [&](auto& entry) { entry.second.set(node, entry.first.admit(traits)); });
  };
  if (const auto* const added = std::get_if<AgentAdded>(&event)) {
    resize(added->agent, added->resources, true);
    set_traits(added->agent, {});
  } else if (const auto* const updated = std::get_if<AgentUpdated>(&event)) {
    if (updated->resources) {
      resize(updated->agent, *updated->resources, true);
    }
    if (updated->traits) {
      set_traits(updated->agent, *updated->traits);
    }
    if (updated->draining) {
      draining_.set(indexes_.at(updated->agent), *updated->draining);
    }
  } else if (const auto* const removed = std::get_if<AgentRemoved>(&event)) {
    resize(removed->agent, {}, false);
    draining_.set(indexes_.at(removed->agent), false);
  }
}

void RecordedNodes::add_to_partition(const Name& partition, const AgentId& node) {
  if (const auto found = indexes_.find(node); found != indexes_.end()) {
    seen_partitions_.try_emplace(partition, none()).first->second.set(found->second);
  }
}

void RecordedNodes::settle(const slurm::Rules& rules) {
  rules_ = &rules;
  partitions_.clear();
  if (std::exchange(sizes_are_stale_, false)) {
    by_size_.clear();
    present_.for_each(
        [&](NodeIndex node) { by_size_.try_emplace(nodes_[node].total, none()).first->second.set(node); });
    cluster_ = size_of(present_);
  }
}

NodeSet RecordedNodes::named(const std::vector<AgentId>& ids) const {
  NodeSet nodes = none();
  for (const AgentId& id : ids) {
    if (const auto found = indexes_.find(id); found != indexes_.end()) {
      nodes.set(found->second);
    }
  }
  return nodes & present_;
}

const NodeSet& RecordedNodes::admitted_by(const Wishes& wishes) {
  const auto [place, is_new] = admitted_.try_emplace(wishes, none());
  for (NodeIndex node = 0; is_new && node < nodes_.size(); ++node) {
    place->second.set(node, wishes.admit(nodes_[node].traits));
  }
  return place->second;
}

const NodeSet& RecordedNodes::partition(const Name& list) {
  const auto [place, is_new] = partitions_.try_emplace(list, list.empty() ? present_ : none());
  if (const auto wishes = is_new ? named_wishes_.find(list) : named_wishes_.end(); wishes != named_wishes_.end()) {
    return place->second = admitted_by(wishes->second) & present_;
  }
  for (const std::string_view each : is_new ? split(list.text(), ",") : std::vector<std::string_view>()) {
    const Name name(each);
    const auto seen = seen_partitions_.find(name);
    if (const auto& stated = rules_->partition(name).nodes) {
      place->second |= named(*stated);
    } else {
      place->second |= seen == seen_partitions_.end() ? present_ : seen->second & present_;
    }
  }
  return place->second;
}

Resources RecordedNodes::size_of(const NodeSet& nodes) const {
  Resources sum;
  for (const auto& [size, members] : by_size_) {
    sum += size.by_name() * (members & nodes).size();
  }
  return sum;
}

void RecordedNodes::review(NodeIndex index) {
  Node& node = nodes_[index];
  node.free = node.total - node.held;
  with_free_cpus_.set(index, has_reserved_kinds_ || !node.free[Kind::cpus()].is_zero());
}

// Slurm records only the job's totals. They are spread evenly, as far as each node has room.
std::vector<RecordedNodes::Part> RecordedNodes::parts_of(const RecordedJob& job, const Resources& held) const {
  std::vector<Part> parts;
  for (const AgentId& id : job.agent.empty() ? nodes_named(job.nodes) : std::vector{job.agent}) {
    const auto found = indexes_.find(id);
    if (found == indexes_.end()) {
      return {};
    }
    parts.push_back({found->second});
  }
  if (parts.empty() && nodes_.size() == 1) {
    parts.push_back({0});
  }
  for (const auto& [kind, amount] : parts.empty() ? Resources() : held) {
    Amount left = amount;
    const auto give = [&, &kind = kind](Part& part, Amount most) {
      const Amount room = std::max(nodes_[part.node].free[kind] - part.held[kind], Amount());
      const Amount given = std::min(most, room);
      part.held.add(kind, given);
      left = left - given;
    };
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const auto others = static_cast<std::int64_t>(parts.size() - index);
      give(parts[index], std::min(left, Amount::units((left / Amount::units(1) + others - 1) / others)));
    }
    std::ranges::for_each(parts, [&](Part& part) { give(part, left); });
    parts.back().held.add(kind, left);
  }
  return parts;
}

const RecordedNodes::Run& RecordedNodes::start(JobIndex index, const RecordedJob& job) {
  Run& run = runs_[index] = {&job, job.where().empty() ? rules_->default_partition : job.where(),
                             job.run.from + rules_->time_limit_of(job.declared), only_kinds_of(kinds_, job.given)};
  run.parts = parts_of(job, run.held);
  Resources& sum = run.parts.empty() ? unplaced_[run.partition] : placed_;
  sum += run.held;
  for (const Part& part : run.parts) {
    nodes_[part.node].held += part.held;
    nodes_[part.node].parts.emplace_back(&run, &part);
    review(part.node);
  }
  return run;
}

void RecordedNodes::end(JobIndex index) {
  const Run& run = runs_.at(index);
  Resources& sum = run.parts.empty() ? unplaced_[run.partition] : placed_;
  sum -= run.held;
  for (const Part& part : run.parts) {
    Node& node = nodes_[part.node];
    node.held -= part.held;
    node.parts.erase(std::ranges::find(node.parts, std::pair(&run, &part)));
    review(part.node);
  }
  runs_.erase(index);
}

std::vector<const RecordedNodes::Run*> RecordedNodes::runs_on(const NodeSet& nodes) const {
  std::vector<const Run*> found;
  nodes.for_each(
      [&](NodeIndex node) { std::ranges::copy(nodes_[node].parts | std::views::keys, std::back_inserter(found)); });
  std::ranges::sort(found, {}, &Run::job);  // the record's order
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

RecordedNodes::Need RecordedNodes::need_of(const JobSubmitted& job, const Name& partition) {
  const TaskCount tasks = job.gang ? job.tasks : 1;
  const Resources of_task = job.resources.by_name();
  Need need{{cluster_.empty() || has_traits_ ? of_task : only_kinds_of(cluster_, of_task), tasks,
             tasks == 1 ? 1 : std::min(job.nodes, tasks)},
            job.role,
            this->partition(partition)};
  if (const Wishes& wishes = job.pod_terms().wishes; has_traits_) {
    need.partition &= admitted_by(wishes);
    need.with_ports = wishes.has_ports() ? wishes : Wishes();
  }
  const auto find_nodes = [&] {
    need.nodes = none();
    for (const auto& [size, members] : by_size_) {
      if (size.usable_by(need.role, /*revocable=*/true).by_name().covers(need.shape.on_each_node())) {
        need.nodes |= members & need.partition;
      }
    }
  };
  find_nodes();
  if (tasks > 1 && need.shape.nodes > 0 && !fits_when_empty(need, need.nodes)) {
    need.shape.nodes = 0;  // its nodes were not like the stated ones
    find_nodes();
  }
  need.takes_any_node = need.nodes == present_;
  need.can_ever_fit = fits_when_empty(need, need.nodes);
  return need;
}

bool RecordedNodes::fits_when_empty(const Need& need, const NodeSet& nodes) const {
  if (need.shape.nodes > 0 || need.shape.of_task.empty()) {
    return (need.nodes & nodes).size() >= std::max<TaskCount>(need.shape.nodes, 1);
  }
  Int128 room = 0;
  for (const auto& [size, members] : by_size_) {
    room += Int128{(members & need.nodes & nodes).size()} * size.by_name().count_of(need.shape.of_task);
  }
  return room >= need.shape.tasks;
}

Resources RecordedNodes::unplaced_within(const NodeSet& nodes, std::optional<Instant> by) {
  Resources sum;
  for (const auto& [name, held] : unplaced_) {
    if (!by && (partition(name) - nodes).empty()) {
      sum += held;
    }
  }
  for (auto entry = runs_.begin(); by && entry != runs_.end(); ++entry) {
    const Run& run = entry->second;
    if (run.parts.empty() && run.planned_end > *by && (partition(run.partition) - nodes).empty()) {
      sum += run.held;
    }
  }
  return sum;
}

// Work whose place is unknown takes its room somewhere in its partition.
bool RecordedNodes::totals_suffice(const Need& need, const NodeSet& nodes, std::optional<Instant> by) {
  if (std::ranges::all_of(unplaced_, [](const auto& entry) { return entry.second.empty(); })) {
    return true;
  }
  const Resources total = need.shape.of_task * need.shape.tasks;
  return (size_of(need.partition - (need.nodes - nodes)) - unplaced_within(need.partition, by)).covers(total) &&
         (cluster_ - (by ? Resources() : placed_.by_name()) - unplaced_within(present_, by)).covers(total);
}

bool RecordedNodes::fits(const Need& need, const NodeSet& nodes, std::optional<Instant> by) {
  const slurm::Shape& shape = need.shape;
  NodeSet candidates = need.nodes & nodes;
  if (shape.of_task.empty() || !totals_suffice(need, nodes, by)) {
    return shape.of_task.empty() && !candidates.empty();
  }
  if (!by && !shape.of_task[Kind::cpus()].is_zero()) {
    candidates &= with_free_cpus_;
  }
  const Resources on_each = shape.on_each_node();
  TaskCount missing = shape.nodes > 0 ? shape.nodes : shape.tasks;
  Resources other;
  return candidates.any_of([&](NodeIndex index) {
    const Node& node = nodes_[index];
    const auto has_the_port = [&](const auto& part) {
      return need.with_ports.shares_a_port_with(part.first->job->declared.pod_terms().wishes);
    };
    if (!need.with_ports.empty() && std::ranges::any_of(node.parts, has_the_port)) {
      return false;
    }
    if (by) {
      other = node.total;
      for (const auto& [run, part] : node.parts) {
        other -= run->planned_end > *by ? part->held : Resources();
      }
    }
    if (has_reserved_kinds_) {
      other = (by ? other : node.free).usable_by(need.role, /*revocable=*/true).by_name();
    }
    const TaskCount room = (by || has_reserved_kinds_ ? other : node.free).count_of(on_each);
    missing -= std::min(missing, shape.nodes > 0 ? std::min<TaskCount>(room, 1) : room);
    return missing == 0;
  });
}

bool RecordedNodes::may_have_taken_room(const Run& run, const Need& need) const {
  const auto had_room = [&](const Part& part) {
    return need.nodes.contains(part.node) && (nodes_[part.node].free + part.held).covers(need.shape.on_each_node());
  };
  return has_reserved_kinds_ || std::ranges::any_of(run.parts, had_room) ||
         std::ranges::any_of(unplaced_, [](const auto& entry) { return !entry.second.empty(); });
}

bool RecordedNodes::fits(const Need& need) {
  if (!need.can_ever_fit || !need.takes_any_node || !placed_.empty() || has_reserved_kinds_) {
    return need.can_ever_fit && fits(need, need.nodes);
  }
  // Where the record places nothing, the totals decide.
  return std::ranges::all_of(need.shape.of_task, [&](const Resource& each) {
    Int128 free = cluster_[each.kind].thousandths();
    std::ranges::for_each(unplaced_, [&](const auto& entry) { free -= entry.second[each.kind].thousandths(); });
    return free >= Int128{each.amount.thousandths()} * need.shape.tasks;
  });
}

Kind RecordedNodes::scarcest(const Need& need, const NodeSet& nodes) {
  const NodeSet usable = need.nodes & nodes;
  const Resources unplaced = unplaced_within(need.partition, std::nullopt);
  std::tuple<Int128, int, Kind> least{Int128{INT64_MAX} * INT64_MAX, 0, Kind::cpus()};
  for (const auto& [kind, amount] : need.shape.on_each_node()) {
    Int128 room = -(unplaced[kind] / amount);
    usable.for_each([&, &kind = kind, &amount = amount](NodeIndex node) {
      room += (has_reserved_kinds_ ? nodes_[node].free.by_name() : nodes_[node].free)[kind] / amount;
    });
    const int rank = is_gpu_type(kind) ? 0 : kind == Kind::gpus() ? 1 : kind == Kind::cpus() ? 2 : 3;
    least = std::min(least, {std::max<Int128>(room, 0), rank, kind});
  }
  return std::get<Kind>(least);
}

Resources RecordedNodes::held_on(const Run& run, const NodeSet& nodes) {
  Resources held = run.parts.empty() && partition(run.partition).meets(nodes) ? run.held : Resources();
  for (const Part& part : run.parts) {
    if (nodes.contains(part.node)) {
      held += part.held;
    }
  }
  return held.by_name();
}

}  // namespace fairledger::audit
