#include "replay/simulation/utilization.h"

#include <span>
#include "ledger/history/capacity.h"
#include "ledger/history/named_nodes.h"
#include "replay/report/capacity_time.h"

namespace fairledger {
namespace {

template <class Visit>
void for_all_rows(Outcomes& outcomes, Visit visit) {
  visit(outcomes.all, [](Outcomes& other) -> Outcome& { return other.all; });
  const auto visit_group = [&](auto group) {
    for (auto& [key, outcome] : outcomes.*group) {
      visit(outcome, [&, &key = key](Outcomes& other) -> Outcome& { return (other.*group)[key]; });
    }
  };
  visit_group(&Outcomes::roles);
  visit_group(&Outcomes::users);
  visit_group(&Outcomes::partitions);
  visit_group(&Outcomes::qos);
}

ResourceTime available_while_busy(const Side& side) {
  Period busy = Period::nothing();
  for (JobIndex index = 0; index < side.demand.jobs.size(); ++index) {
    if (const JobResult& result = side.result(index); !result.is_absent) {
      busy.extend_to(Period{side.demand.jobs[index].arrival, result.started() ? result.end() : Instant::min()});
    }
  }
  ResourceTime available;
  Capacity capacity;
  const std::vector<TimedEvent>& changes = side.config_changes;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    capacity.follow(changes[i].event);
    const Period until_next{changes[i].time, i + 1 < changes.size() ? changes[i + 1].time : never};
    available.add(capacity.total(), until_next.clipped_to(busy).length());
  }
  return available;
}

ResourceTime available_in_period(const Side& side, const Period& period) {
  // The cluster's first state holds from before the first job.
  std::vector<TimedEvent> changes = side.config_changes;
  for (TimedEvent& change : changes) {
    change.time = change.time <= side.demand.span.from ? std::min(change.time, period.from) : change.time;
  }
  // A node that drains is out only from when its scheduler says so.
  std::set<AgentId> recorded;
  for (const Outage& outage : side.demand.outages) {
    if (outage.kind == Outage::Kind::down || outage.kind == Outage::Kind::drained) {
      std::ranges::copy(nodes_in(outage.nodes, {}), std::inserter(recorded, recorded.end()));
    }
  }
  std::erase_if(changes, [&](const TimedEvent& change) {
    const auto* const updated = std::get_if<AgentUpdated>(&change.event);
    return updated != nullptr && !updated->resources && !updated->labels && recorded.contains(updated->agent);
  });
  PeriodFigures figures{period};
  add_capacity(changes, side.demand.outages, figures);
  ResourceTime available;
  for (const auto& [kind, total] : figures.cluster.capacity) {
    available.add(kind, {total.count - figures.cluster.outage[kind].count});
  }
  return available;
}

// Only `used` and `lost`, with the tasks that ran already.
Outcomes work_in_period(const Side& side, const Period& period) {
  Outcomes work;
  for (JobIndex index = 0; index < side.demand.jobs.size(); ++index) {
    const JobRow& job = side.demand.jobs[index];
    const JobResult& result = side.result(index);
    for (const Span& span : std::span(result.spans).first(result.is_absent ? 0 : result.spans.size())) {
      const ResourceTime held = job.used_in(span, period);
      for_each_row(work, job.spec->tenant(), job.partition_in(span), job.spec->declared.qos,
                   [&](Outcome& row) { (span.was_preempted() ? row.lost : row.used) += held; });
    }
  }
  for (const OngoingTask& ongoing : side.demand.ongoing) {
    const auto& [task, job, end] = ongoing;
    const Instant preempted = side.preemption_of(ongoing);
    const Duration length = Period{task.started, std::min(end, preempted)}.clipped_to(period).length();
    for_each_row(work, {task.group.user, task.role}, job ? job->partition : Name(), job ? job->qos : Name(),
                 [&, &task = task](Outcome& row) {
                   (preempted == never ? row.used : row.lost).add(task.total().by_name(), length);
                 });
  }
  return work;
}

}  // namespace

Instant Side::preemption_of(const OngoingTask& ongoing) const {
  const JobId& job = ongoing.task.group.job;
  const Instant time = simulation != nullptr && simulation->preempted_ongoing.contains(job)
                           ? simulation->preempted_ongoing.at(job)
                           : never;
  return time < ongoing.end ? time : never;
}

void add_utilization(Outcomes& outcomes, const Side& side, const Simulation* baseline) {
  if (side.demand.period.from == Period().from) {
    const ResourceTime available = available_while_busy(side);
    for_all_rows(outcomes, [&](Outcome& row, auto /*same_in*/) {
      row.busy = row.used;
      row.available = available;
    });
    return;
  }
  const Period period = recorded_part(side.demand.period, side.demand.span);
  const ResourceTime available = available_in_period(side, period);
  Outcomes work = work_in_period(side, period);
  Outcomes usual = baseline == nullptr ? work : work_in_period(Side(*baseline), period);
  for_all_rows(outcomes, [&](Outcome& row, auto same_in) {
    row.busy = same_in(work).used;
    for (const auto& [kind, lost] : same_in(work).lost) {
      row.busy.add(kind, {std::min(lost.count, same_in(usual).lost[kind].count)});
    }
    row.available = available;
  });
}

}  // namespace fairledger
