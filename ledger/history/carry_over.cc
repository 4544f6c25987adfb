// A ledger has no record that states a whole state, so the new one gets there by ordinary events and cycles, all at one
// instant. Every reader then takes it as it takes any other.
#include "ledger/history/carry_over.h"

#include <algorithm>
#include <set>

#include "ledger/history/provenance.h"
#include "ledger/journaling_allocator.h"
#include "ledger/proof/reexecution.h"
#include "ledger/text/time_text.h"

namespace fairledger {
namespace {

class StateWriter {
 public:
  StateWriter(const AllocatorState& state, Instant now, JournalingAllocator& next)
      : state_(state), now_(now), next_(next) {
    for (const AllocatorState::Task& task : state.tasks) {
      tasks_[{task.framework, task.role}][task.agent].push_back(task.group);
      running_[task.group.job] += task.group.count;
      roles_[task.framework].insert(task.role);
    }
    std::ranges::for_each(
        state.jobs, [&](const AllocatorState::Job& job) { roles_[job.declared.framework].insert(job.declared.role); });
  }

  void carry() {
    add_idle();
    for (const auto& [owner, by_agent] : tasks_) {
      launch(owner.first, owner.second, by_agent);
    }
    for (const auto& [id, total, draining, labels] : state_.agents) {
      apply(AgentUpdated{id, total, draining, labels.empty() ? std::nullopt : std::optional(labels)});
    }
    for (const AllocatorState::Framework& framework : state_.frameworks) {
      const FrameworkId& id = framework.declared.framework;
      apply(FrameworkUpdated{id, framework.declared.roles});
      apply(Revive{id});
      std::ranges::for_each(framework.suppressed, [&](const RoleId& role) { apply(Suppress{id, role}); });
    }
    apply(PolicyChanged{state_.policy, "the ledger before"});
  }

 private:
  using TasksByAgent = std::map<AgentId, std::vector<TaskGroup>>;

  void apply(const Event& event) { value_or_throw(next_.apply(now_, event)); }

  // No agent is on offer yet, and no framework wants any. Each has also the roles that it has left with work in them.
  void add_idle() {
    for (const AllocatorState::Agent& agent : state_.agents) {
      apply(AgentAdded{agent.id, agent.total});
      apply(AgentUpdated{.agent = agent.id, .draining = true});
    }
    for (const AllocatorState::Framework& framework : state_.frameworks) {
      FrameworkAdded added = framework.declared;
      std::set<RoleId>& roles = roles_[added.framework];
      roles.insert(added.roles.begin(), added.roles.end());
      added.roles.assign(roles.begin(), roles.end());
      apply(added);
      apply(Suppress{added.framework});
    }
    for (const AllocatorState::Job& job : state_.jobs) {
      JobSubmitted submitted = job.declared;
      submitted.tasks = job.waiting + running_[submitted.job];
      submitted.nodes = std::min(submitted.nodes, submitted.tasks);
      apply(submitted);
    }
  }

  // An agent may have shrunk under its tasks, so for now it gets just what they need, and enough to be offered.
  void launch(const FrameworkId& framework, const RoleId& role, const TasksByAgent& by_agent) {
    for (const auto& [agent, groups] : by_agent) {
      Resources& held = held_[agent];
      std::ranges::for_each(groups, [&](const TaskGroup& group) { held += group.resources * group.count; });
      apply(AgentUpdated{agent, held + Resources{{Kind::cpus(), Amount::units(1)}}, /*draining=*/false});
    }
    apply(Revive{framework, role});
    value_or_throw(next_.cycle(now_));
    for (const auto& [agent, groups] : by_agent) {
      apply(Accept{{.framework = framework, .role = role, .agent = agent, .refuse_for = {}},
                   {groups.begin(), groups.end()}});
      apply(AgentUpdated{.agent = agent, .draining = true});
    }
    apply(Suppress{framework, role});
  }

  const AllocatorState& state_;
  Instant now_;
  JournalingAllocator& next_;
  std::map<std::pair<FrameworkId, RoleId>, TasksByAgent> tasks_;
  std::map<JobId, TaskCount> running_;
  std::map<FrameworkId, std::set<RoleId>> roles_;
  std::map<AgentId, Resources> held_;
};

}  // namespace

void carry_over(const Journal& journal, const LedgerPath& folder) {
  if (journal.opening().kind != HistoryKind::decided || decided_span(journal).is_nothing()) {
    refuse(
        "this ledger has no allocator's state to carry over; for imported history, import the next dumps into a new "
        "one");
  }
  const std::string origin = fmt::format(
      "This ledger continues the one of size {} and root {}. Work from before counts from {}, when it was carried "
      "over.",
      journal.head().size, to_hex(journal.head().root), to_rfc3339(journal.last_time()));
  JournalingAllocator next = value_or_throw(JournalingAllocator::open(
      folder, {.all_at_once = true, .simulated = journal.opening().simulated, .notes = {origin}}));
  StateWriter(allocator_at(journal, journal.head().size).state(), journal.last_time(), next).carry();
  throw_unless_ok(next.sync());
}

}  // namespace fairledger
