#include "daemon/follow/kubernetes/scheduler/bookkeeper.h"

#include <spdlog/spdlog.h>

#include "daemon/follow/kubernetes/scheduler/charges.h"
#include "daemon/follow/kubernetes/scheduler/gangs.h"
#include "ledger/import/kubernetes/constraints.h"
#include "ledger/import/kubernetes/pod_track.h"

namespace fairledger::kubernetes {
namespace {

using Entry = KnownPod::Entry;

Answer answer_to(const Offer& offer) {
  return {offer.frameworks.front(), offer.role, offer.agent, offer.user, Duration::zero(), {offer.id}};
}

TaskGroup task_of(const JobSubmitted& job) { return {TaskId(job.job.name()), job.resources, job.job, job.user}; }

bool asks_the_same(const JobSubmitted& a, const JobSubmitted& b) {
  return a.role == b.role && a.user == b.user && a.resources == b.resources && a.time_limit == b.time_limit &&
         a.pod_terms() == b.pod_terms();
}

}  // namespace

void Bookkeeper::begin_turn(JournalingAllocator& journal, Instant now) {
  journal_ = &journal;
  now_ = now;
}

Effects Bookkeeper::apply(const Event& event) {
  has_written_ = true;
  return value_or_throw(journal_->apply(now_, event));
}

std::vector<JobId> Bookkeeper::recover() {
  const AllocatorState state = journal_->allocator().state();
  for (const AllocatorState::OpenOffer& open : state.offers) {
    apply(Decline{answer_to(open.offer)});
  }
  for (const AllocatorState::Agent& agent : state.agents) {
    view_.nodes[agent.id].journaled = {agent.total, agent.draining, agent.labels};
    view_.nodes[agent.id].silences.see(agent.labels, last_run_.journaled_until);
    view_.changed_nodes.insert(agent.id);
  }
  for (const AllocatorState::Job& job : state.jobs) {
    const auto [place, was_deleted] = view_.pods.try_emplace(job.declared.job);
    KnownPod& known = place->second;
    known.pod.uid = job.declared.job;
    if (was_deleted) {
      known.is_gone = known.is_lost = true;
      known.ended = last_run_.alive_until;
    }
    known.job = job.declared;
    known.entry = job.waiting > 0 ? Entry::waiting : Entry::placed;
    known.has_first_claim = job.declared.pod_terms().has_first_claim;
    view_.note_change(known);
  }
  std::vector<JobId> unbound;
  for (const AllocatorState::Task& task : state.tasks) {
    KnownPod& known = view_.pods.at(task.group.job);
    note_placed(known, task.agent, task.started);
    const Instant silent_since = std::max(view_.nodes[task.agent].silences.since(), task.started);
    known.settled_until = std::min(last_run_.journaled_until, silent_since);
    if (silent_since != never) {
      known.charges = {{task.started, known.job.resources}};
      (*known.charges)[silent_since] = {};
    }
    if (known.awaits_bind()) {
      unbound.push_back(known.pod.uid);
    }
  }
  return unbound;
}

void Bookkeeper::wake_pods() {
  while (!paused_.empty() && paused_.begin()->first <= Steady::now()) {
    if (KnownPod* const known = view_.find(paused_.extract(paused_.begin()).value().second)) {
      known->lingers &= known->lingers_until > Steady::now();
      view_.note_change(*known);
    }
  }
}

void Bookkeeper::journal_changes() {
  const std::set<AgentId> nodes = std::exchange(view_.changed_nodes, {});
  std::ranges::for_each(nodes, [&](const AgentId& name) { journal_node(name); });
  view_.review();
  plan_gangs();
  std::vector<KnownPod*> changed;
  for (const JobId& uid : std::exchange(view_.changed_pods, {})) {
    changed.push_back(&view_.pods.at(uid));
  }
  // Ends come first, so that no node is ever fuller in the journal than it was. The rest join the queue by age.
  std::ranges::sort(changed, {}, [](const KnownPod* known) {
    return std::tuple(!known->is_over(), known->pod.created, known->seen);
  });
  for (KnownPod* known : changed) {
    try {
      journal_pod(*known);
    } catch (const Error& error) {
      // No tenant's pod may stop the scheduling of the others.
      if (error.kind() != Error::Kind::bad_input) {
        throw;
      }
      spdlog::warn("Kubernetes: cannot journal {}: {}", quote(known->pod.full_name()), error.what());
      known->lingers = false;
      withdraw(*known, "BIND_FAILED");
      known->why_withheld = "it is past one of fairledger's limits, which the scheduler's log names";
    }
  }
  std::ranges::for_each(nodes, [&](const AgentId& name) { remove_node(name); });
  for (const KnownPod* known : changed) {
    if (known->is_gone && !known->lingers) {
      view_.forget(JobId(known->pod.uid));
    }
  }
}

void Bookkeeper::journal_node(const AgentId& name) {
  KnownNode& node = view_.nodes[name];
  if (!node.state) {
    return;
  }
  const bool is_new = !node.journaled;
  if (is_new) {
    apply(AgentAdded{name, node.state->allocatable});
    node.journaled = {node.state->allocatable};
  }
  node.state->labels = view_.devices.labels_of(name, node.state->labels, node.journaled->labels);
  if (node.state != node.journaled) {
    apply(update_between(name, *node.journaled, *node.state));
  }
  node.journaled = node.state;
  const bool is_back = node.silences.since() != never;
  if (node.silences.see(node.state->labels, is_back ? std::min(node.readiness_changed, now_) : now_) || is_new) {
    view_.changed_pods.insert(node.pods.begin(), node.pods.end());
  }
}

// If it is gone. This comes after the pods, so that those which ended before it have their own states.
void Bookkeeper::remove_node(const AgentId& name) {
  KnownNode& node = view_.nodes[name];
  if (node.state) {
    return;
  }
  if (std::exchange(node.journaled, std::nullopt)) {
    for (const JobId& uid : node.pods) {
      if (KnownPod& known = view_.pods.at(uid); !known.place().empty()) {
        withdraw(known, ending_of(known, view_).text());
      }
    }
    drop(apply(AgentRemoved{name}).dropped);
  }
  if (node.pods.empty()) {
    view_.nodes.erase(name);
  }
}

void Bookkeeper::drop(const std::vector<TaskId>& tasks) {
  for (const TaskId& task : tasks) {
    KnownPod& known = view_.pods.at(JobId(task.name()));
    known.entry = Entry::none;
    known.is_being_bound = false;
    view_.note_change(known);
  }
}

void Bookkeeper::plan_gangs() {
  for (const GangId& id : std::exchange(view_.changed_gangs, {})) {
    const auto gang = view_.gangs.find(id);
    if (gang == view_.gangs.end()) {
      continue;
    }
    std::vector<KnownPod*> members;
    for (const JobId& uid : gang->second) {
      members.push_back(&view_.pods.at(uid));
      view_.changed_pods.insert(uid);
    }
    for (const KnownPod* claimant : plan_gang(members, payers_, view_.namespaces)) {
      notices_.warn(claimant->pod, "GangIncomplete",
                    fmt::format("Gang {} is partly started, since one of its pods could not be bound or has failed. "
                                "The rest of it has first claim on room.",
                                id.second.text()));
    }
  }
}

void Bookkeeper::journal_pod(KnownPod& known) {
  known.why_withheld.clear();
  if (known.is_over()) {
    journal_over(known);
  } else if (payers_.needs_namespaces() && !view_.namespaces.contains(known.pod.space) && known.entry == Entry::none) {
    paused_.emplace(Steady::now() + std::chrono::milliseconds(200), known.pod.uid);  // its watch is a little behind
  } else if (!known.place().empty()) {
    journal_bound(known);
  } else if (!known.is_ours()) {
    withdraw(known, "NOMINATED");
  } else if (!known.awaits_bind()) {
    journal_unbound(known);
  }
  known.bind_has_failed = false;
}

void Bookkeeper::journal_over(KnownPod& known) {
  const bool ran_unseen = !known.has_had_task && std::max(known.bound, known.ended) > last_run_.journaled_until;
  if (!known.pod.node.empty() && (ran_unseen || (known.entry == Entry::placed && known.agent != known.pod.node))) {
    journal_bound(known);
  }
  charge(known);
  if (known.lingers) {
    paused_.emplace(known.lingers_until, known.pod.uid);
  } else {
    withdraw(known, ending_of(known, view_).text());
  }
}

// It may have been bound by another scheduler, by a daemon before us, or by a bind that we took for failed.
void Bookkeeper::journal_bound(KnownPod& known) {
  const AgentId& node = known.place();
  const bool is_same_size = known.job.resources == known.need();
  const bool goes_on = known.entry == Entry::placed && known.agent == node;
  if (goes_on && is_same_size) {
    return charge(known);
  }
  JobSubmitted job = job_for(known);
  if (known.entry == Entry::placed) {
    job.framework = known.job.framework;
    job.role = known.job.role;
    job.user = known.job.user;
  }
  const bool has_agent = journal_->allocator().has_agent(node);
  if (known.entry != Entry::waiting || !is_same_size || !has_agent || !known.job.pod_terms().why_withheld.empty()) {
    withdraw(known, goes_on ? resized_state : "BOUND_ELSEWHERE");
  }
  if (has_agent) {
    if (known.entry == Entry::none) {
      submit(known, std::move(job));
    }
    apply(Accept{{known.job.framework, known.job.role, node}, {task_of(known.job)}, /*is_unoffered=*/true});
    // A pod that goes on in a new task has paid for its past.
    const bool has_paid = known.has_had_task && known.agent == node;
    note_placed(known, node, now_);
    known.charged_from = has_paid ? now_ : last_run_.journaled_until;
    charge(known);
  }
}

void Bookkeeper::journal_unbound(KnownPod& known) {
  known.why_withheld = why_withheld(known);
  known.exclusions = view_.exclusions_of(known);
  JobSubmitted job = job_for(known);
  if (known.entry == Entry::placed || !asks_the_same(known.job, job)) {
    withdraw(known, "BIND_FAILED");
  }
  if (known.entry == Entry::none) {
    submit(known, std::move(job));
  }
}

std::string Bookkeeper::why_withheld(const KnownPod& known) {
  const Placing& placing = known.pod.placing;
  if (known.pod.is_gated) {
    return "it has a scheduling gate";
  }
  if (!placing.unmodelled.empty()) {
    return fmt::format("it has {}, which fairledger does not model; give it to another scheduler", placing.unmodelled);
  }
  if (!known.volumes.obstacle.empty()) {
    return std::string(known.volumes.obstacle);
  }
  if (!placing.gang.empty() && !placing.gang_size) {
    return "it names a gang, and has no whole number in pod-group.scheduling.sigs.k8s.io/min-available";
  }
  if (known.queue_after > Steady::now()) {
    paused_.emplace(known.queue_after, known.pod.uid);
    return "its bind has failed, and will be tried again";
  }
  return known.why_gang_waits;
}

JobSubmitted Bookkeeper::job_for(const KnownPod& known) const {
  const Pod& pod = known.pod;
  const RoleId role = payers_.role_of(pod.payer, pod.space, view_.namespaces);
  PodTerms terms{Name(pod.full_name()), known.volumes.constraints.with(known.exclusions), pod.priority, known.group,
                 known.has_first_claim};
  if (!known.place().empty()) {
    terms = {terms.name, pinned_to(known.place(), pod.constraints), pod.priority};
  } else if (!known.why_withheld.empty()) {
    terms = {terms.name, NodeConstraints(std::string(no_node)), pod.priority, {}, false, Name(known.why_withheld)};
  }
  terms.never_ends = pod.placing.never_ends;
  return {.job = pod.uid,
          .framework = FrameworkId(role.name()),
          .role = role,
          .resources = known.need(),
          .user = payers_.user_of(pod.payer, pod.space, view_.namespaces),
          .time_limit = pod.placing.deadline,
          .pod = std::make_shared<PodTerms>(std::move(terms))};
}

void Bookkeeper::submit(KnownPod& known, JobSubmitted job) {
  if (!journal_->allocator().has_role(job.framework, job.role)) {
    apply(FrameworkAdded{job.framework, {job.role}});
  }
  apply(job);
  known.job = std::move(job);
  known.entry = Entry::waiting;
}

void Bookkeeper::note_placed(KnownPod& known, const AgentId& node, Instant time) {
  known.entry = Entry::placed;
  known.agent = node;
  known.has_had_task = true;
  known.placed = known.charged_from = time;
  known.settled_until = Instant();
  known.charges.reset();
  const std::optional<Node::State>& state = view_.nodes[node].state;
  known.node_labels = state && metered(known.pod.request, state->labels) != metered(known.pod.request, {})
                          ? state->labels
                          : NodeLabels();
}

void Bookkeeper::charge(KnownPod& known) {
  for (const Metered& metered :
       known.entry == Entry::placed ? new_charges(known, view_, now_) : std::vector<Metered>()) {
    throw_unless_ok(journal_->meter(now_, metered));
  }
}

void Bookkeeper::withdraw(KnownPod& known, std::string_view state) {
  if (known.entry == Entry::waiting) {
    apply(JobCancelled{known.pod.uid});
  } else if (known.entry == Entry::placed) {
    apply(TaskEnded{TaskId(known.pod.uid.name()), Name(state)});
  }
  known.entry = Entry::none;
}

std::vector<JobId> Bookkeeper::accept(const Cycle& cycle) {
  std::vector<JobId> placed;
  for (const Offer& offer : cycle.offers) {
    Accept accept{answer_to(offer)};
    for (const JobTasks& granted : offer.jobs) {
      KnownPod& known = view_.pods.at(granted.job);
      accept.tasks.push_back(task_of(known.job));
      note_placed(known, offer.agent, now_);
      placed.push_back(granted.job);
      if (!known.pod.placing.gang.empty() || !known.pod.placing.volume_claims.empty()) {
        view_.note_change(known);  // its gang's further pods may follow, and a claim may be for one pod
      }
    }
    apply(accept);
  }
  return placed;
}

}  // namespace fairledger::kubernetes
