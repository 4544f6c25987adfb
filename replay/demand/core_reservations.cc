#include "replay/demand/core_reservations.h"

#include "allocator/site/spelling/values.h"
#include "ledger/history/capacity.h"

namespace fairledger {
namespace {

// By how many thousandths a node's reserved and unused cpus change at each time.
using CpuSteps = std::map<std::pair<Instant, AgentId>, std::int64_t>;

void add_step(CpuSteps& steps, const AgentId& node, const Period& period, std::int64_t thousandths) {
  if (!period.empty()) {
    steps[{period.from, node}] += thousandths;
    steps[{period.to, node}] -= thousandths;
  }
}

CpuSteps steps_of(const std::vector<CoreReservation>& reservations, const ObservedHistory& history) {
  CpuSteps steps;
  Period span = Period::nothing();
  std::multimap<Name, const CoreReservation*> by_name;
  for (const CoreReservation& reservation : reservations) {
    for (const auto& [node, cpus] : reservation.cpus) {
      add_step(steps, node, reservation.outage.period, cpus.thousandths());
    }
    span.extend_to(reservation.outage.period);
    by_name.emplace(Name(reservation.outage.name), &reservation);
  }
  history.for_each_job(span, [&](const ObservedJob& job) {
    for (auto [next, end] = by_name.equal_range(job.details.reservation); next != end && job.start; ++next) {
      const Period run = Period{*job.start, job.end.value_or(never)}.clipped_to(next->second->outage.period);
      const std::vector<std::string> nodes =
          job.details.nodes.empty() ? std::vector<std::string>() : slurm::expand_hosts(job.details.nodes.text());
      for (const std::string& node : nodes) {
        add_step(steps, AgentId(node), run, -job.resources[Kind::cpus()].thousandths() / std::ssize(nodes));
      }
    }
  });
  return steps;
}

}  // namespace

std::vector<CoreReservation> take_core_reservations(std::vector<Outage>& outages,
                                                    const std::vector<TimedEvent>& config_changes) {
  std::vector<CoreReservation> taken;
  Capacity capacity;
  auto change = config_changes.begin();
  std::erase_if(outages, [&](const Outage& outage) {
    if (outage.cpus.is_zero() || outage.nodes.empty() || config_changes.empty()) {
      return false;
    }
    for (; change != config_changes.end() && change->time <= std::max(outage.period.from, config_changes.front().time);
         ++change) {
      capacity.follow(change->event);
    }
    CoreReservation reservation{outage};
    Amount all;
    const std::vector<std::string> names = slurm::expand_hosts(outage.nodes);
    std::int64_t left = outage.cpus / Amount::units(1);
    for (auto name = names.begin(); name != names.end(); ++name) {
      const auto node = capacity.agents().find(AgentId(*name));
      const Amount size = node == capacity.agents().end() ? Amount() : node->second[Kind::cpus()];
      const Amount part = std::min(size, Amount::units(left / (names.end() - name)));
      reservation.cpus[AgentId(*name)] = part;
      left -= part / Amount::units(1);
      all += size;
    }
    if (outage.cpus < all) {
      taken.push_back(std::move(reservation));
    }
    return outage.cpus < all;
  });
  return taken;
}

std::vector<TimedEvent> without_reserved_cores(std::vector<TimedEvent> config_changes,
                                               const std::vector<CoreReservation>& reservations,
                                               const ObservedHistory& history) {
  if (reservations.empty()) {
    return config_changes;
  }
  const CpuSteps steps = steps_of(reservations, history);
  std::vector<TimedEvent> events;
  Capacity capacity;
  std::map<AgentId, std::int64_t> reserved;
  const auto resize = [&](Instant time, const AgentId& node) {
    if (const auto size = capacity.agents().find(node); size != capacity.agents().end() && reserved.contains(node)) {
      const Amount cpus = Amount::thousandths(std::max<std::int64_t>(reserved.at(node), 0));
      events.push_back({time, AgentUpdated{node, size->second - Resources{{Kind::cpus(), cpus}}}});
    }
  };
  auto step = steps.begin();
  const auto take_steps_before = [&](Instant time) {
    for (; step != steps.end() && step->first.first < time; ++step) {
      reserved[step->first.second] += step->second;
      resize(step->first.first, step->first.second);
    }
  };
  for (const TimedEvent& timed : config_changes) {
    take_steps_before(timed.time);
    capacity.follow(timed.event);
    events.push_back(timed);
    std::visit(Overloaded{[&](const AgentAdded& added) { resize(timed.time, added.agent); },
                          [&](const AgentUpdated& updated) { resize(timed.time, updated.agent); }, [](const auto&) {}},
               timed.event);
  }
  take_steps_before(never);
  return events;
}

}  // namespace fairledger
