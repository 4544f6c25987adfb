#include "replay/waits/recorded_site.h"

#include "ledger/history/named_nodes.h"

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

RecordedSite::RecordedSite(const QueueRecord& record)
    // Resources that the cluster has none of bind nobody, unless its nodes are known with their labels.
    : State({[this](const Resources& asked) {
               return nodes().total().empty() || has_labels_ ? asked : only_kinds_of(nodes().total(), asked);
             },
             std::bind_front(&RecordedSite::leaves_room, this)}),
      record_(record) {
  for (const TimedEvent& timed : record.config_changes) {
    if (const auto* const added = std::get_if<AgentAdded>(&timed.event)) {
      indexes_.try_emplace(added->agent, indexes_.size());
      kinds_ = max(std::move(kinds_), added->resources.by_name());
    } else if (const auto* const updated = std::get_if<AgentUpdated>(&timed.event)) {
      kinds_ = max(std::move(kinds_), updated->resources.value_or(Resources()).by_name());
      has_labels_ |= !updated->labels.value_or(NodeLabels()).empty();
    }
  }
}

void RecordedSite::follow(const Event& event) {
  if (const auto* const added = std::get_if<AgentAdded>(&event)) {
    set_node(indexes_.at(added->agent), added->agent, added->resources, {}, /*is_draining=*/false);
  } else if (const auto* const updated = std::get_if<AgentUpdated>(&event)) {
    const NodeIndex node = indexes_.at(updated->agent);
    set_node(node, updated->agent, updated->resources.value_or(nodes()[node].total),
             updated->labels.value_or(nodes()[node].labels),
             updated->draining.value_or(nodes().draining().contains(node)));
  } else if (const auto* const removed = std::get_if<AgentRemoved>(&event)) {
    remove_node(indexes_.at(removed->agent));
  }
}

void RecordedSite::follow(const QueueRecord::NodeSighting& sighting) {
  if (const auto found = indexes_.find(sighting.node); found != indexes_.end()) {
    assume_in_partition(sighting.partition, found->second);
  }
}

const NodeSet& RecordedSite::nodes_at(const Name& where) {
  auto& [known_at, set] = nodes_at_[where];
  if (std::exchange(known_at, version()) == version()) {
    return set;
  }
  const auto key = std::ranges::find(record_.constraint_keys, where, [](const auto& entry) { return entry.second; });
  if (key != record_.constraint_keys.end()) {
    return set = nodes().admitted_by(key->first);
  }
  const auto with_features =
      std::ranges::find(record_.feature_keys, where, [](const auto& entry) { return entry.second; });
  const auto [partitions, features] =
      with_features == record_.feature_keys.end() ? std::pair(where, Name()) : with_features->first;
  set.clear();
  for (const Name& partition : site::partitions_named_by({.partition = partitions})) {
    set |= partition.empty() ? nodes().present() : nodes_of(partition);
  }
  if (!features.empty() && rules().has_features) {
    set = set & nodes_with(features);
  }
  return set;
}

RecordedRun RecordedSite::run_for(const Wait& wait) {
  const auto& [job, span] = std::tie(*wait.job, *wait.span);
  const JobSubmitted& declared = job.spec->declared;
  const bool is_as_declared = record_.demand != nullptr;
  Resources given = is_as_declared ? declared.resources * span.count : job.held_in(span);
  if (is_as_declared && declared.pod == nullptr) {  // whole cores or nodes
    given = max(std::move(given), without_gpu_types(job.held_in(span).by_name()));
  }
  const UserId& user = is_as_declared ? job.spec->user : span.holding->payer;
  const Name& where = record_.where(job, span);
  RecordedRun run{
      {&declared, job.shown_id(), declared.role, user, {}, job.partition_in(span), span.period.from, given.by_name()},
      &job,
      &span,
      ++runs_made_,
      where.empty() ? rules().default_partition : where,
      only_kinds_of(kinds_, given)};
  run.payer = run.is_offer() || (is_as_declared && !rules().has_budgets) ? UserId() : user;
  spread(run);
  return run;
}

void RecordedSite::add_past(const JobRow& job, const Span& span, Instant now) {
  const JobSubmitted& declared = job.spec->declared;
  if (job.spec->origin != JobSpec::Origin::offer && span.holding != nullptr) {
    const TaskCount nodes = span.place == nullptr ? 1 : std::ssize(indexes_of(*span.place));
    State::add_past(declared, span.holding->payer, job.partition_in(span), job.held_in(span).by_name(),
                    std::max<TaskCount>(nodes, 1), span.period.from, span.period.to, now);
  }
}

const std::vector<NodeIndex>& RecordedSite::indexes_of(const Place& place) {
  const auto [entry, is_new] = places_.try_emplace(&place);
  std::vector<NodeIndex>& nodes = entry->second;
  for (const AgentId& id :
       is_new ? nodes_in(place.first.empty() ? place.second.text() : "", place.first) : std::vector<AgentId>()) {
    const auto found = indexes_.find(id);
    nodes.push_back(found == indexes_.end() ? site::unknown_node : found->second);
  }
  return nodes;
}

// Slurm records only the job's totals. They are spread evenly, as far as each node has room.
void RecordedSite::spread(RecordedRun& run) {
  auto& parts = run.parts;
  if (record_.demand == nullptr && run.span->place != nullptr) {
    for (const NodeIndex node : indexes_of(*run.span->place)) {
      if (node == site::unknown_node) {
        return parts.clear();
      }
      parts.push_back({node});
    }
  }
  if (parts.size() == 1 || (parts.empty() && indexes_.size() == 1)) {
    parts = {{parts.empty() ? 0 : parts.front().node, run.on_nodes}};
    return;
  }
  if (parts.empty()) {
    return;
  }
  std::vector<Resources> free;
  std::ranges::transform(parts, std::back_inserter(free), [&](const site::Part& part) {
    return nodes().present().contains(part.node) ? nodes().free_on(part.node) : Resources();
  });

  for (const auto& [kind, amount] : run.on_nodes) {
    Amount left = amount;
    const auto give = [&, &kind = kind](std::size_t index, Amount most) {
      const Amount given = std::min(most, free[index][kind] - parts[index].held[kind]);
      parts[index].held.add(kind, given);
      left -= given;
    };
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const auto others = static_cast<std::int64_t>(parts.size() - index);
      give(index, std::min(left, Amount::units((left / Amount::units(1) + others - 1) / others)));
    }
    for (std::size_t index = 0; index < parts.size(); ++index) {
      give(index, left);
    }
    parts.back().held.add(kind, left);
  }
}

void RecordedSite::follow_version() {
  if (std::exchange(version_of_sums_, version()) != version()) {
    unplaced_in_.clear();
    knows_unplaced_ends_ = false;
    sums_of_.clear();
  }
}

void RecordedSite::count_room(const RecordedRun& run, bool holds) {
  const Resources amounts = run.on_nodes.by_name();
  const auto count_in = [&](Resources* sum) { holds ? * sum += amounts : * sum -= amounts; };
  count_in(&held_);
  if (!run.parts.empty()) {
    return;
  }
  count_in(&unplaced_[run.where]);
  knows_unplaced_ends_ = false;
  unplaced_runs_ += amounts.empty() ? 0 : (holds ? 1 : -1);
  follow_version();
  const auto [sums, is_new] = sums_of_.try_emplace(run.where);
  for (auto entry = unplaced_in_.begin(); is_new && entry != unplaced_in_.end(); ++entry) {
    if ((nodes_at(run.where) - entry->first).empty()) {
      sums->second.push_back(&entry->second);
    }
  }
  std::ranges::for_each(sums->second, count_in);
}

void RecordedSite::start(RecordedRun& run, Instant now) {
  State::start(run, now);
  count_room(run, true);
}

void RecordedSite::end(RecordedRun& run, Instant now) {
  State::end(run, now);
  count_room(run, false);
}

void RecordedSite::hold_on_trial(RecordedRun& run, bool holds) {
  for (site::Part& part : run.parts) {
    part.run = &run;
    holds ? nodes().hold(part) : nodes().release(part);
  }
  count_room(run, holds);
}

std::vector<const RecordedRun*> RecordedSite::runs_on(const NodeSet& among) {
  std::vector<const RecordedRun*> found;
  among.for_each([&](NodeIndex node) {
    std::ranges::transform(nodes()[node].parts, std::back_inserter(found),
                           [](const site::Part* part) { return &recorded(*part->run); });
  });
  std::ranges::sort(found, {}, &RecordedRun::serial);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

const RecordedSite::UnplacedEnds& RecordedSite::unplaced_ends() {
  follow_version();
  if (std::exchange(knows_unplaced_ends_, true)) {
    return unplaced_ends_;
  }
  std::vector<std::pair<Instant, const RecordedRun*>> sorted;
  for (const site::Run* run : runs()) {
    if (run->parts.empty()) {
      sorted.emplace_back(run->planned_end, &recorded(*run));
    }
  }
  std::ranges::sort(sorted, {}, [](const auto& end) { return end.first; });
  std::ranges::for_each(unplaced_ends_, [](auto& entry) { entry.second.clear(); });
  for (const auto& [end, run] : sorted) {
    unplaced_ends_[run->where].emplace_back(end, run->on_nodes);
  }
  for (auto& [where, ends] : unplaced_ends_) {
    for (std::size_t later = ends.size(); later > 1; --later) {
      ends[later - 2].second += ends[later - 1].second;
    }
  }
  return unplaced_ends_;
}

Instant RecordedSite::next_end_after(Instant time) {
  Instant next = nodes().next_end_after(time);
  if (!has_unplaced_runs()) {
    return next;
  }
  for (const auto& [where, ends] : unplaced_ends()) {
    const auto later = std::ranges::upper_bound(ends, time, {}, [](const auto& end) { return end.first; });
    next = later == ends.end() ? next : std::min(next, later->first);
  }
  return next;
}

Resources RecordedSite::unplaced_within(const NodeSet& among, std::optional<Instant> by) {
  Resources sum;
  for (auto entry = unplaced_.begin(); !by && entry != unplaced_.end(); ++entry) {
    sum += (nodes_at(entry->first) - among).empty() ? entry->second : Resources();
  }
  if (!by) {
    return sum;
  }
  for (const auto& [where, ends] : unplaced_ends()) {
    if (const auto later = std::ranges::upper_bound(ends, *by, {}, [](const auto& end) { return end.first; });
        later != ends.end() && (nodes_at(where) - among).empty()) {
      sum += later->second;
    }
  }
  return sum;
}

RecordedSite::Margin RecordedSite::margin_of(const site::JobClass& jobs, const NodeSet& usable) {
  follow_version();
  const auto [sum, is_new] = unplaced_in_.try_emplace(jobs.nodes);
  if (is_new) {
    sum->second = unplaced_within(jobs.nodes, std::nullopt);
    sums_of_.clear();
  }
  return {jobs.shape.of_task * jobs.shape.tasks, nodes().size_of(jobs.nodes - (jobs.need->large_enough() - usable)),
          &sum->second};
}

bool RecordedSite::is_kept(const Margin& margin) const {
  return unplaced_runs_ == 0 || std::ranges::all_of(margin.needed, [&](const Resource& each) {
           return each.amount + (*margin.unplaced)[each.kind] <= margin.size[each.kind] &&
                  each.amount + held_[each.kind] <= nodes().total()[each.kind];
         });
}

// Work whose place is unknown takes its room somewhere in its partition.
bool RecordedSite::leaves_room(const site::JobClass& jobs, const NodeSet& usable, std::optional<Instant> by) {
  if (unplaced_runs_ == 0) {
    return true;
  }
  if (!by) {
    // Most waiting jobs fail the first test, which copies nothing.
    const auto is_free = [&](const Resource& each) {
      return each.amount * jobs.shape.tasks + held_[each.kind] <= nodes().total()[each.kind];
    };
    return std::ranges::all_of(jobs.shape.of_task, is_free) && is_kept(margin_of(jobs, usable));
  }
  const Resources total = jobs.shape.of_task * jobs.shape.tasks;
  return (nodes().total() - unplaced_within(nodes().present(), by)).covers(total) &&
         (nodes().size_of(jobs.nodes - (jobs.need->large_enough() - usable)) - unplaced_within(jobs.nodes, by))
             .covers(total);
}

Kind RecordedSite::scarcest(const site::JobClass& jobs, const NodeSet& among) {
  const Resources unplaced = unplaced_within(jobs.nodes, std::nullopt);
  std::tuple<Int128, int, Kind> least{Int128{INT64_MAX} * INT64_MAX, 0, Kind::cpus()};
  for (const auto& [kind, amount] : jobs.shape.of_task* jobs.shape.tasks_on_node()) {
    const std::shared_ptr<site::Need> need = nodes().need_for({{kind, amount}}, 1, jobs.job.role);
    Int128 room = -(unplaced[kind] / amount);
    (nodes().with_room_for(*need) & among).for_each([&](NodeIndex node) {
      room += need->tasks_in(nodes()[node].free);
    });
    const int rank = is_gpu_type(kind) ? 0 : kind == Kind::gpus() ? 1 : kind == Kind::cpus() ? 2 : 3;
    least = std::min(least, {std::max<Int128>(room, 0), rank, kind});
  }
  return std::get<Kind>(least);
}

Resources RecordedSite::held_on(const RecordedRun& run, const NodeSet& among) {
  Resources held = run.parts.empty() && nodes_at(run.where).meets(among) ? run.on_nodes : Resources();
  for (const site::Part& part : run.parts) {
    if (among.contains(part.node)) {
      held += part.held;
    }
  }
  return held.by_name();
}

}  // namespace fairledger::audit
