#include "allocator/queue/slurm/starter.h"

#include "allocator/queue/groups.h"
#include "allocator/queue/slurm/preemption.h"
#include "allocator/queue/suitability.h"
#include "allocator/resource_names.h"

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

Starter::Starter(internal::Books& books, internal::Drafts& drafts, Cycle& cycle)
    : books_(books), drafts_(drafts), cycle_(cycle), indexes_(books.slurm->indexes()), is_traced_(drafts.is_traced()) {
  count_offers(+1);
}

void Starter::count_offers(int sign) {
  for (const auto& [id, open] : books_.offers) {
    if (!open->jobs.empty() && open->jobs.front() != nullptr) {
      indexes_.count(*open->jobs.front(), *open->agent, open->offer.resources, open->made, sign);
    }
  }
}

bool Starter::is_ready(const internal::Job& job) {
  return job.declared.gang ? job.offered == 0 : job.offered < job.waiting;
}

const AppliedLimit* Starter::limit_on(const Turn& turn) const {
  const Terms& terms = *turn.likes->terms;
  return terms.on_running_work.empty()
             ? nullptr
             : Limits::first_passed(terms, turn.likes->request, !indexes_.is_counted(*turn.job), now());
}

const Nodes::Reserved* Starter::reservation_of(const JobClass& likes, Instant time) const {
  if (likes.reservation.empty()) {
    return nullptr;
  }
  const std::vector<Nodes::Reserved>& all = indexes_.nodes.reservations();
  const auto own = std::ranges::find_if(all, [&](const Nodes::Reserved& reserved) {
    return reserved.reservation->name == likes.reservation && reserved.reservation->to > time;
  });
  return own == all.end() ? nullptr : &*own;
}

NodeSet Starter::usable_nodes(const JobClass& likes, Instant start) const {
  NodeSet usable = likes.nodes & indexes_.nodes.up();
  const internal::Job& first = *likes.jobs.begin()->second;
  if (first.declared.pod_terms().wishes.has_ports() || !books_.pods.claimed_agents.empty()) {
    const internal::Suitability suitability(books_, first);
    NodeSet(usable).for_each(
        [&](NodeIndex node) { usable.set(node, suitability.allows_now(indexes_.nodes.agent(node))); });
  }
  if (const Nodes::Reserved* const own = reservation_of(likes, start)) {
    usable &= own->reservation->from <= start ? own->nodes : indexes_.nodes.none();
  } else {
    for (const auto& [reservation, nodes] : indexes_.nodes.reservations()) {
      if (reservation->from >= start + likes.request.time_limit) {
        break;
      }
      if (reservation->to > start) {
        usable -= nodes;
      }
    }
  }
  const internal::Recipient& recipient = *first.recipient;
  for (const auto& [agent, filters] : recipient.filters) {
    if (internal::Filters::cover(recipient, *agent, likes.need->amounts)) {
      usable.set(agent->rank, false);
    }
  }
  return usable;
}

bool Starter::fits_now(const JobClass& likes, const NodeSet& usable) const {
  return suffices(likes.shape, indexes_.nodes.with_room_for(*likes.need) & usable,
                  [&](NodeIndex node) -> const Resources& { return indexes_.nodes.agent(node).free; });
}

bool Starter::may_be_overtaken(const Turn& turn) const {
  const BackfillSettings& settings = indexes_.rules.backfill;
  return turn.priority < settings.least_priority || now() - turn.place.submitted < settings.least_age;
}

Shape Starter::most_that_may_start(const Turn& turn, const NodeSet& with_room) const {
  const JobClass& likes = *turn.likes;
  Shape shape = likes.shape;
  const TaskCount wanted = turn.job->waiting - turn.job->offered;
  if (turn.job->declared.gang || wanted == 1) {
    return shape;
  }
  TaskCount most = 0;
  with_room.any_of([&](NodeIndex node) {
    most += std::min(wanted - most, indexes_.nodes.agent(node).free.count_of(shape.of_task));
    return most == wanted;
  });
  while (shape.tasks < most) {
    const TaskCount middle = (shape.tasks + most + 1) / 2;
    const Request request =
        request_of(indexes_.rules, *likes.terms, shape.of_task, middle, 0, likes.request.time_limit);
    if (Limits::first_passed(*likes.terms, request, !indexes_.is_counted(*turn.job), now()) == nullptr) {
      shape.tasks = middle;
    } else {
      most = middle - 1;
    }
  }
  shape.nodes = 0;
  return shape;
}

Selection Starter::select_now(const Turn& turn, const NodeSet& usable) const {
  if (!fits_now(*turn.likes, usable)) {
    return {};
  }
  const NodeSet with_room = indexes_.nodes.with_room_for(*turn.likes->need) & usable;
  std::vector<Room> rooms;
  with_room.for_each([&](NodeIndex node) { rooms.push_back({node, &indexes_.nodes.agent(node).free}); });
  return select_nodes(indexes_.nodes, most_that_may_start(turn, with_room), rooms);
}

const AppliedLimit* Starter::node_limit_on(const Terms& terms, const Selection& selection) const {
  for (const AppliedLimit& applied : terms.on_running_work) {
    if (applied.limit->measure == Limit::Measure::held && applied.limit->kind == nodes_kind()) {
      const auto further = std::ranges::count_if(selection, [&](const NodeShare& part) {
        return !applied.counter->nodes.contains(indexes_.nodes.agent(part.node).id);
      });
      if (further > 0 && Amount::units(std::ssize(applied.counter->nodes) + further) > applied.limit->bound) {
        return &applied;
      }
    }
  }
  return nullptr;
}

Starter::Attempt Starter::try_to_start(const Turn& turn, const NodeSet& usable, Stage stage) {
  const JobClass& likes = *turn.likes;
  Attempt attempt{select_now(turn, usable)};
  // A job that is short of nodes under a limit on them preempts nobody, since it might not start after all.
  const TaskCount most_nodes = likes.shape.nodes > 0 ? likes.shape.nodes : turn.job->waiting;
  const auto leaves_nodes = [&](const AppliedLimit& applied) {
    return applied.limit->measure != Limit::Measure::held || applied.limit->kind != nodes_kind() ||
           Amount::units(std::ssize(applied.counter->nodes) + most_nodes) <= applied.limit->bound;
  };
  const bool has_nodes_to_spare = std::ranges::all_of(likes.terms->on_running_work, leaves_nodes);
  if (attempt.selection.empty() && has_nodes_to_spare && may_preempt(indexes_.rules, *likes.terms)) {
    for (const Victim& victim : choose_victims(indexes_, likes, usable, now())) {
      preempt(books_, victim, turn.job->declared.job, cycle_.timeouts);
      attempt.has_preempted = true;
    }
    attempt.selection = attempt.has_preempted ? select_now(turn, usable) : Selection();
  }
  if (const AppliedLimit* const limit = node_limit_on(*likes.terms, attempt.selection)) {
    std::vector<AgentId> counted;  // it may still fit on those that count already
    std::ranges::transform(limit->counter->nodes, std::back_inserter(counted),
                           [](const auto& entry) { return entry.first; });
    attempt.selection = select_now(turn, usable & indexes_.nodes.named(counted));
    if (attempt.selection.empty() || node_limit_on(*likes.terms, attempt.selection) != nullptr) {
      return {.has_preempted = attempt.has_preempted, .limit = limit};
    }
  }
  if (!attempt.selection.empty()) {
    grant(turn, attempt.selection, stage);
  }
  return attempt;
}

Starter::Attempt Starter::try_to_start_group(const Turn& turn, absl::FunctionRef<NodeSet(const JobClass&)> usable_by,
                                             Stage stage) {
  const internal::JobQueue* const group = books_.pods.group_of(*turn.job);
  if (group != nullptr && !groups_tried_.emplace(group, stage).second) {
    return {};
  }
  const std::vector<internal::Job*> members = internal::members_with(books_, *turn.job);
  std::vector<Turn> turns;
  Attempt attempt;
  const auto count = [&](std::size_t index, int sign) {
    const internal::Job& job = *turns[index].job;
    indexes_.count(job, indexes_.nodes.agent(attempt.selection[index].node), job.shape, now(), sign);
  };
  {
    internal::GroupTrial trial(books_);
    for (internal::Job* member : members) {
      const Turn own = indexes_.waiting.turn_of(*member, indexes_.waiting.class_of(*member));
      attempt.limit = limit_on(own);
      const bool may_start = is_ready(*member) && own.likes->refusal.empty() && attempt.limit == nullptr;
      const Selection selection = may_start ? select_now(own, usable_by(*own.likes)) : Selection();
      if (selection.empty() || node_limit_on(*own.likes->terms, selection) != nullptr) {
        break;
      }
      turns.push_back(own);
      attempt.selection.push_back(selection.front());
      trial.hold(*member, indexes_.nodes.agent(selection.front().node), member->shape);
      count(turns.size() - 1, +1);
    }
  }
  for (std::size_t index = 0; index < turns.size(); ++index) {
    count(index, -1);
  }
  if (turns.size() < members.size()) {
    return {.limit = attempt.limit};
  }
  for (std::size_t index = 0; index < turns.size(); ++index) {
    grant(turns[index], {attempt.selection[index]}, stage);
  }
  return attempt;
}

void Starter::start_first_claims() {
  for (const auto& [place, job] : books_.pods.claims) {
    if (is_ready(*job) && job->recipient->wants_offers && internal::leads_its_group(books_, *job)) {
      const Attempt attempt = try_to_start_group(
          indexes_.waiting.turn_of(*job, indexes_.waiting.class_of(*job)),
          [&](const JobClass& likes) { return usable_nodes(likes, now()); }, Stage::reservation);
      if (attempt.selection.empty() && attempt.limit == nullptr) {
        internal::claim_agents(books_, *job);
      }
    }
  }
}

bool Starter::may_close_nodes(const Turn& turn) const {
  return !may_be_overtaken(turn) && (!is_in_a_group(turn) || internal::group_can_ever_start(books_, *turn.job));
}

// An offer is for one job on one node.
void Starter::grant(const Turn& turn, const Selection& selection, Stage stage) {
  internal::Job& job = *turn.job;
  for (const auto& [node, tasks] : selection) {
    internal::Agent& agent = indexes_.nodes.agent(node);
    const Resources given = with_gpu_type(job.shape * tasks, agent.free);
    if (is_traced_) {
      trace(turn, {.stage = stage, .agent = agent.id, .resources = given, .bound = Bound::task});
    }
    books_.earmark(drafts_.add(nullptr, *job.recipient, agent, {given, Bound::task}, stage), job, tasks);
    indexes_.count(job, agent, given, now(), +1);
  }
  drafts_.count_grant(*job.recipient->leaf);
}

void Starter::trace(const Turn& turn, TraceStep step) const {
  if (drafts_.is_traced()) {
    step.job = turn.job->declared.job;
    step.priority = turn.priority;
    if (step.resources.empty()) {
      step.resources = turn.likes->shape.of_task * turn.likes->shape.tasks;
    }
    drafts_.trace(*turn.job->recipient, std::move(step));
  }
}

}  // namespace fairledger::slurm
