#include "replay/simulation/starting_state.h"

#include <absl/container/flat_hash_set.h>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"
#include "allocator/site/rules/rules.h"
#include "replay/demand/demand.h"

namespace fairledger {
namespace {

// What was on offer stays so, as one offer for each recipient and agent, unless the policy would not have made it.
void carry_offers_over(const Demand& demand, const Policy& policy, AllocatorState& state) {
  std::map<std::tuple<AgentId, FrameworkId, RoleId, UserId>, std::size_t> places;
  for (auto [offer, made, kept, cycle] : demand.open_offers) {
    if (policy.offers.chunk.mode == Chunk::Mode::task || policy.has_level(Level::user) == offer.user.empty()) {
      continue;
    }
    const auto [place, is_new] =
        places.try_emplace({offer.agent, offer.frameworks.front(), offer.role, offer.user}, state.offers.size());
    if (is_new) {
      offer.frameworks.resize(1);
      offer.jobs.clear();
      state.last_offer = offer.id;
      state.offers.push_back({offer, made, kept});
    } else {
      state.offers[place->second].offer.resources += offer.resources;
    }
  }
}

// Moves the running tasks that another cluster has no room for where they were.
class TaskMover {
 public:
  TaskMover(const AllocatorState& state, const Policy& policy) : policy_(policy) {
    for (const AllocatorState::Agent& agent : state.agents) {
      free_[agent.id] = agent.total;
    }
  }

  std::vector<OngoingTask> moved(const std::vector<OngoingTask>& tasks) {
    std::vector<OngoingTask> displaced;
    for (const OngoingTask& ongoing : tasks) {
      const auto own = free_.find(ongoing.task.agent);
      if (own != free_.end() && own->second.covers(ongoing.task.total())) {
        own->second -= ongoing.task.total();
        placed_.push_back(ongoing);
      } else {
        displaced.push_back(ongoing);
      }
    }
    std::ranges::stable_sort(displaced, std::greater(), [](const OngoingTask& ongoing) {
      return std::pair(ongoing.task.group.resources[Kind::gpus()],
                       ongoing.task.group.resources.by_name()[Kind::cpus()]);
    });
    std::ranges::for_each(displaced, [&](const OngoingTask& ongoing) { move(ongoing); });
    return std::move(placed_);
  }

 private:
  void move(OngoingTask rest) {
    TaskGroup& group = rest.task.group;
    group.resources = group.resources.by_name();
    if (policy_.slurm != nullptr && rest.job) {
      const site::Rules& rules = *policy_.slurm;
      for (const AgentId& id : rules.partition(rules.partition_of(*rest.job)).nodes.value_or(std::vector<AgentId>())) {
        put_on(id, rest);
      }
    }
    for (auto agent = free_.begin(); agent != free_.end() && group.count > 0; ++agent) {
      put_on(agent->first, rest);
    }
    if (group.count > 0 && !free_.contains(rest.task.agent)) {
      refuse("the changed cluster cannot hold what is running at --from: there is no room for {} of task {}",
             to_text(rest.task.total()), quote(group.task));
    }
    if (group.count > 0) {  // as on an agent that has shrunk under its tasks
      placed_.push_back(std::move(rest));
    }
  }

  void put_on(const AgentId& agent, OngoingTask& rest) {
    TaskGroup& group = rest.task.group;
    const auto room = free_.find(agent);
    const TaskCount count = room == free_.end() ? 0 : std::min(group.count, room->second.count_of(group.resources));
    if (count > 0) {
      AllocatorState::Task& part = placed_.emplace_back(rest).task;
      part.agent = agent;
      part.group.count = count;
      part.group.task = TaskId(derived_name(group.task.text(), fmt::format("/moved{}", group.count)));
      room->second -= part.total();
      group.count -= count;
    }
  }

  const Policy& policy_;
  std::map<AgentId, Resources> free_;
  std::vector<OngoingTask> placed_;
};

}  // namespace

StartingState starting_state(const Demand& demand, const Scenario& scenario,
                             const std::vector<TimedEvent>& config_changes) {
  if (!demand.resumes_at) {
    return {};
  }
  Allocator allocator;
  for (const auto& [time, event] : config_changes) {
    if (time < *demand.resumes_at) {
      allocator.apply(time, event);
    }
  }
  const Policy& policy = allocator.policy();
  StartingState start{allocator.state(), demand.ongoing};
  AllocatorState& state = start.allocator;
  state.grant_counts = demand.grant_counts;
  if (scenario.changes_nodes()) {
    start.ongoing = TaskMover(state, policy).moved(demand.ongoing);
  } else {
    carry_offers_over(demand, policy, state);
  }
  if (policy.slurm != nullptr) {
    state.now = *demand.resumes_at;
    demand.past.add_to(state, state.now, *policy.slurm);
  }
  absl::flat_hash_set<JobId> running;
  for (const auto& [task, job, end] : start.ongoing) {
    state.tasks.push_back(task);
    if (job && running.insert(job->job).second) {
      state.jobs.push_back({*job, task.started, /*waiting=*/0, /*started=*/true});
      state.jobs.back().partition = task.partition;
    }
  }
  for (const JobRow& job : demand.jobs) {
    if (job.release() < *demand.resumes_at && !job.is_chained && !job.is_absent) {
      state.jobs.push_back({job.as_submitted(), job.arrival, job.spec->declared.tasks});
      state.jobs.back().declared.gang &= !scenario.split_gangs;
    }
  }
  return start;
}

}  // namespace fairledger
