#include "allocator/queue/slurm/starter.h"

#include "allocator/site/spelling/reason_text.h"

namespace fairledger::slurm {
namespace {

// A job that asks for any GPU gets the node's type, and is billed for that.
Resources with_gpu_type(Resources asked, const Resources& free) {
  const Amount gpus = asked[Kind::gpus()];
  const auto is_typed = [](const Resource& resource) { return is_gpu_type(resource.kind) && resource.kind.is_plain(); };
  if (!gpus.is_zero() && std::ranges::none_of(asked, is_typed)) {
    const auto* const type = std::ranges::find_if(
        free, [&](const Resource& resource) { return is_typed(resource) && resource.amount >= gpus; });
    if (type != free.end()) {
      asked.add(type->kind, gpus);
    }
  }
  return asked;
}

}  // namespace

bool Starter::is_ready(const Turn& turn) {
  const internal::Job& job = *turn.job;
  const bool is_elsewhere =
      job.offered + job.running > 0 && !job.partition.empty() && job.partition != turn.jobs->partition;
  return !is_elsewhere && (job.declared.gang ? job.offered == 0 : job.offered < job.waiting);
}

site::Reason Starter::limit_on(const Turn& turn) const {
  return !turn.jobs->has_limits()
             ? site::Reason()
             : site::limit_on(site, *turn.jobs, books.now, !site.is_running(turn.job->declared.job));
}

NodeSet Starter::usable_nodes(const ClassQueue& jobs, Instant start) const {
  NodeSet usable = site::usable_nodes(site, jobs, start);
  if (!jobs.job.pod_terms().has_first_claim) {
    usable -= books.pods.claimed_agents;
  }
  const internal::Recipient& recipient = *jobs.oldest().recipient;
  for (const auto& [agent, filters] : recipient.filters) {
    if (internal::Filters::cover(recipient, *agent, jobs.shape.of_task * jobs.shape.tasks_on_node())) {
      usable.set(agent->index, false);
    }
  }
  return usable;
}

bool Starter::may_be_overtaken(const Turn& turn) const {
  const site::BackfillSettings& settings = site.rules().backfill;
  return turn.rank.priority < settings.least_priority || books.now - turn.rank.arrival < settings.least_age;
}

site::Shape Starter::most_that_may_start(const Turn& turn, const NodeSet& with_room) const {
  const JobClass& jobs = *turn.jobs;
  site::Shape shape = jobs.shape;
  const TaskCount wanted = turn.job->waiting - turn.job->offered;
  if (turn.job->declared.gang || wanted == 1) {
    return shape;
  }
  TaskCount most = 0;
  with_room.any_of([&](NodeIndex node) {
    most += std::min(wanted - most, jobs.need->tasks_in(site.nodes()[node].free));
    return most == wanted;
  });
  while (shape.tasks < most) {
    const TaskCount middle = (shape.tasks + most + 1) / 2;
    const site::Request request =
        request_of(site.rules(), *jobs.terms, shape.of_task, middle, 0, jobs.request.time_limit);
    if (first_exceeded(*jobs.terms, request, !site.is_running(turn.job->declared.job), books.now) == nullptr) {
      shape.tasks = middle;
    } else {
      most = middle - 1;
    }
  }
  shape.nodes = 0;
  return shape;
}

Selection Starter::select_now(const Turn& turn, const NodeSet& usable) const {
  if (!site.fits(*turn.jobs, usable)) {
    return {};
  }
  const NodeSet with_room = site.nodes().with_room_for(*turn.jobs->need) & usable;
  return select_nodes(books.cluster, site, *turn.jobs, most_that_may_start(turn, with_room), with_room,
                      [&](NodeIndex node) -> const site::Amounts& { return site.nodes()[node].free; });
}

// An exclusive job asks for less than it gets, and limits count what it gets.
site::Reason Starter::limit_on_given(const Turn& turn, const Selection& selection) const {
  if (!turn.jobs->has_limits() && turn.jobs->terms->on_each_job.empty()) {
    return {};
  }
  Resources given;
  Resources asked;
  for (const auto& [node, tasks] : selection) {
    given += site.given_on(*turn.jobs, node, tasks);
    asked += turn.jobs->shape.of_task * tasks;
  }
  if (given == asked) {
    return {};
  }
  JobClass as_given = *turn.jobs;
  as_given.request = site.request_with(as_given, given, std::ssize(selection));
  const site::Reason refusal = why_never(site, as_given);
  return refusal ? refusal : site::limit_on(site, as_given, books.now, !site.is_running(turn.job->declared.job));
}

// Slurm lets a victim run on for its GraceTime. Here that counts from when the job could first have preempted it.
bool Starter::preempt_for(const Turn& turn, const NodeSet& usable) {
  const std::vector<Victim> victims = choose_victims(books, site, *turn.jobs, usable);
  const auto has_had_its_grace = [&](const Victim& victim) {
    return std::max(turn.job->place.submitted, victim.exempt_until) + victim.grace <= books.now;
  };
  if (victims.empty() || !std::ranges::all_of(victims, has_had_its_grace)) {
    return false;
  }
  std::ranges::for_each(victims, [&](const Victim& victim) {
    preempt(books, site.rules(), victim, turn.job->declared.job, cycle_.timeouts);
  });
  preemptible.forget();
  return true;
}

site::Reason Starter::node_limit_on(const Turn& turn, const Selection& selection) const {
  const NodeSet chosen = nodes_of(selection);
  return site::node_limit_on(site, *turn.jobs, &chosen);
}

Starter::Attempt Starter::try_to_start(const Turn& turn, const NodeSet& usable, Stage stage) {
  const JobClass& jobs = *turn.jobs;
  Attempt attempt{select_now(turn, usable)};
  // A job that is short of nodes under a limit on them preempts nobody, since it might not start after all.
  const TaskCount most_nodes = jobs.shape.nodes > 0 ? jobs.shape.nodes : turn.job->waiting;
  const auto leaves_nodes = [&](const site::AppliedLimit& applied) {
    return !applied.limit->is_on_nodes() ||
           Amount::units(std::ssize(applied.counter->parts_on_node) + most_nodes) <= applied.limit->bound;
  };
  if (attempt.selection.empty() && preemptible.could_make_room(jobs, usable) &&
      std::ranges::all_of(jobs.terms->on_running_work, leaves_nodes)) {
    attempt.has_preempted = preempt_for(turn, usable);
    attempt.selection = attempt.has_preempted ? select_now(turn, usable) : Selection();
  }
  if (const site::Reason limit = attempt.selection.empty() ? site::Reason() : node_limit_on(turn, attempt.selection)) {
    attempt.selection = select_now(turn, usable & limit.limit->counter->counted_nodes());  // which count already
    if (attempt.selection.empty() || node_limit_on(turn, attempt.selection)) {
      return {.has_preempted = attempt.has_preempted, .limit = limit};
    }
  }
  if (attempt.selection.empty()) {
    return attempt;
  }
  if (const site::Reason limit = limit_on_given(turn, attempt.selection)) {
    return {.has_preempted = attempt.has_preempted, .limit = limit};
  }
  grant(turn, attempt.selection, stage);
  return attempt;
}

// An offer is for one job on one node.
void Starter::grant(const Turn& turn, const Selection& selection, Stage stage) {
  internal::Job& job = *turn.job;
  job.partition = waiting.classes_of(job).size() > 1 ? turn.jobs->partition : Name();
  for (const auto& [node, tasks] : selection) {
    internal::Agent& agent = books.cluster.at_index(node);
    const Resources given = with_gpu_type(min(site.given_on(*turn.jobs, node, tasks), agent.free), agent.free);

    if (is_traced_) {
      trace(turn, {.stage = stage, .agent = agent.id, .resources = given, .bound = Bound::task});
    }
    grants.give(job, agent, tasks, given, stage);
  }
  drafts_.count_grant(*job.recipient->leaf);
  if (site.nodes_with_preemptible_work().meets(nodes_of(selection))) {
    preemptible.forget();
  }
}

void Starter::trace(const Turn& turn, TraceStep step, const site::Reason& limit) const {
  if (drafts_.is_traced()) {
    step.job = turn.job->declared.job;
    step.priority = turn.rank.priority;
    step.limit = to_text(limit, *turn.jobs, site);
    if (step.resources.empty()) {
      step.resources = turn.jobs->shape.of_task * turn.jobs->shape.tasks;
    }
    drafts_.trace(*turn.job->recipient, std::move(step));
  }
}

}  // namespace fairledger::slurm
