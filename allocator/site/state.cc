#include "allocator/site/state.h"

#include "allocator/site/filters.h"
#include "allocator/site/rules/features.h"

namespace fairledger::site {

void State::set_policy(const Policy& policy, Instant now) {
  if (rules_ != nullptr) {
    usage_.stop_all(now, rules_->priority);
    std::ranges::for_each(runs_, [&](const Run* run) { spend(*run, -1, now); });
  }
  is_slurms_ = policy.slurm != nullptr;
  rules_ = is_slurms_ ? policy.slurm : std::make_shared<const Rules>(Rules::of(policy));
  limits_.emplace(*rules_);
  fair_shares_.emplace(*rules_, usage_);
  ++version_;
  partitions_.clear();
  reservations_.clear();
  for (const Reservation& reservation : rules_->reservations) {
    if (reservation.to > std::max(now, reservation.from)) {
      reservations_.push_back({&reservation, nodes_.named(reservation.nodes)});
    }
  }
  nodes_.present().for_each([&](NodeIndex node) { weigh(node); });
  nodes_.note_new_planned_ends();
  runs_of_job_.clear();
  jobs_of_array_.clear();
  licences_in_use_ = {};
  preemptible_parts_.clear();
  with_preemptible_work_.clear();
  accrual_.forget_limits();
  for (Run* run : runs_) {
    count(*run, +1);
    bill(*run, +1, now);
    spend(*run, +1, now);
  }
}

void State::weigh(NodeIndex node) { nodes_.set_weight(node, rules_->node(nodes_[node].id).weight); }

void State::set_node(NodeIndex node, const AgentId& id, const Resources& total, const NodeLabels& labels,
                     bool is_draining) {
  const bool is_new = !nodes_.present().contains(node);
  version_ += nodes_.set(node, id, total, labels, is_draining) ? 1U : 0U;
  if (!is_new || rules_ == nullptr) {
    return;
  }
  weigh(node);
  for (auto& [name, partition] : partitions_) {
    const std::optional<std::vector<AgentId>>& stated = rules_->partition(name).nodes;
    const auto assumed = assumed_partitions_.find(name);
    partition.nodes.set(node, stated ? std::ranges::count(*stated, id) != 0
                                     : assumed == assumed_partitions_.end() || assumed->second.contains(node));
  }
  for (auto& [reservation, nodes] : reservations_) {
    nodes.set(node, std::ranges::count(reservation->nodes, id) != 0);
  }
}

void State::remove_node(NodeIndex node) {
  ++version_;
  nodes_.remove(node);
  std::ranges::for_each(partitions_, [&](auto& entry) { entry.second.nodes.set(node, false); });
  std::ranges::for_each(reservations_, [&](Reserved& reserved) { reserved.nodes.set(node, false); });
}

void State::assume_in_partition(const Name& partition, NodeIndex node) {
  ++version_;
  assumed_partitions_[partition].set(node);
  partitions_.erase(partition);
}

const State::PartitionNodes& State::partition_named(const Name& name) {
  const auto [place, is_new] = partitions_.try_emplace(name);
  PartitionNodes& partition = place->second;
  if (const std::optional<std::vector<AgentId>>& stated = rules_->partition(name).nodes; is_new && stated) {
    partition.nodes = nodes_.named(*stated);
  } else if (is_new) {
    const auto assumed = assumed_partitions_.find(name);
    partition.nodes = assumed == assumed_partitions_.end() ? nodes_.present() : nodes_.present() & assumed->second;
  }
  if (std::exchange(partition.version, version_) != version_) {
    partition.total = nodes_.size_of(partition.nodes);
    partition.total.set(nodes_kind(), Amount::units(partition.nodes.size()));
  }
  return partition;
}

void State::start(Run& run, Instant now) {
  runs_.add(run);
  count(run, +1);
  bill(run, +1, now);
  spend(run, +1, now);
  for (Part& part : run.parts) {
    part.run = &run;
    nodes_.hold(part);
  }
}

void State::end(Run& run, Instant now) {
  runs_.remove(run);
  count(run, -1);
  bill(run, -1, now);
  spend(run, -1, now);
  std::ranges::for_each(run.parts, [&](Part& part) { nodes_.release(part); });
}

void State::count(Run& run, int sign) {
  if (sign > 0) {
    run.terms = &limits_->terms_of(run.role, run.user, run.partition, run.job == nullptr ? Name() : run.job->qos);
    run.planned_end =
        run.started + (run.job == nullptr ? unlimited_time : run.terms->partition->time_limit_of(*run.job));
  }
  if (run.job != nullptr && run.terms->is_preemptible) {
    count_preemptible(run, sign);
  }
  if (run.job == nullptr ||
      (run.terms->counters.empty() && run.job->options.licences.empty() && run.job->options.array_limit == 0)) {
    return;
  }
  Resources elsewhere = run.held;
  std::ranges::for_each(run.parts, [&](const Part& part) { elsewhere -= part.held.by_name(); });
  if (run.parts.empty()) {
    limits_->count(*run.terms, unknown_node, elsewhere, run.planned_end, sign);
  }
  for (const Part& part : run.parts) {
    limits_->count(*run.terms, part.node, part.held.by_name() + std::exchange(elsewhere, {}), run.planned_end, sign);
  }
  const auto runs = runs_of_job_.try_emplace(run.id).first;
  runs->second += sign;
  if (!run.id.empty() && runs->second == (sign > 0 ? 1 : 0)) {
    count_job(run, sign);
  }
  if (runs->second == 0) {
    runs_of_job_.erase(runs);
  }
}

void State::count_preemptible(const Run& run, int sign) {
  for (const Part& part : run.parts) {
    preemptible_parts_.resize(std::max(preemptible_parts_.size(), part.node + 1));
    preemptible_parts_[part.node] += sign;
    with_preemptible_work_.set(part.node, preemptible_parts_[part.node] > 0);
  }
}

void State::count_job(const Run& run, int sign) {
  const JobOptions& options = run.job->options;
  Limits::count_job(*run.terms, options.licences, sign);
  sign > 0 ? licences_in_use_ += options.licences : licences_in_use_ -= options.licences;
  if (options.array_limit > 0) {
    jobs_of_array_[options.array] += sign;
    if (jobs_of_array_[options.array] == 0) {
      jobs_of_array_.erase(options.array);
    }
  }
}

std::int64_t State::room_in_array(const JobOptions& options) const {
  const auto running = jobs_of_array_.find(options.array);
  return options.array_limit == 0 ? INT64_MAX
                                  : options.array_limit - (running == jobs_of_array_.end() ? 0 : running->second);
}

// A licence whose number the rules do not state, such as a remote one, binds nobody.
std::int64_t State::room_in_licences(const JobOptions& options) const {
  std::int64_t room = INT64_MAX;
  for (const auto& [kind, amount] : options.licences) {
    if (const std::optional<Amount> all = rules_->licences[kind]) {
      room = std::min(room, (*all - licences_in_use_[kind]) / amount);
    }
  }
  return room;
}

const NodeSet& State::nodes_with(const Name& features) {
  auto& [known_at, nodes] = by_features_[features];
  if (std::exchange(known_at, version_) != version_) {
    nodes.clear();
    nodes_.present().for_each([&, &nodes = nodes](NodeIndex node) {
      nodes.set(node, has_features(rules_->node(nodes_[node].id).features, features.text()));
    });
  }
  return nodes;
}

void State::spend(const Run& run, int sign, Instant now) {
  if (rules_->has_budgets && !run.payer.empty()) {
    spending_.count(*rules_, *limits_, *run.terms, run.held, std::max<TaskCount>(std::ssize(run.parts), 1), sign, now);
  }
}

void State::add_waiting(const JobSubmitted& job, const UserId& user, std::uint64_t serial, Instant now) {
  if (rules_->priority.age > 0) {
    accrual_.add(limits_->terms_of(job.role, user, rules_->partitions_of(job).front(), job.qos), serial, now);
  }
}

void State::bill(const Run& run, int sign, Instant now) {
  if (is_slurms_ && !run.payer.empty()) {
    const Terms& terms =
        run.payer == run.user ? *run.terms : limits_->terms_of(run.role, run.payer, run.partition, run.job->qos);
    const Amount rate = usage_rate(*rules_, terms, run.held, std::max<TaskCount>(std::ssize(run.parts), 1));
    usage_.change_rate(usage_.place_of(run.role, run.payer, terms.partition_name, now),
                       Int128{rate.thousandths()} * sign, now, rules_->priority);
  }
}

void State::add_past(const JobSubmitted& job, const UserId& payer, const Name& partition, const Resources& held,
                     TaskCount nodes, Instant from, Instant to, Instant now) {
  const Terms& terms = limits_->terms_of(job.role, payer, partition, job.qos);
  usage_.add_past(usage_.place_of(job.role, payer, terms.partition_name, now), usage_rate(*rules_, terms, held, nodes),
                  from, to, now, rules_->priority);
  spending_.add_past(*rules_, *limits_, terms, held, nodes, from, to, now);
}

void State::enrol(const JobSubmitted& job, const UserId& user, Instant now) {
  for (const Name& partition : rules_->partitions_of(job)) {
    usage_.place_of(job.role, user, partition.empty() ? rules_->default_partition : partition, now);
  }
}

void State::forget_reservations_over_by(Instant now) {
  const auto coming =
      std::ranges::partition_point(reservations_, [&](const Reserved& each) { return each.reservation->from <= now; });
  const auto is_over = [&](const Reserved& each) { return each.reservation->to <= now; };
  reservations_.erase(std::remove_if(reservations_.begin(), coming, is_over), coming);
}

Instant State::next_reservation_edge(Instant start, Duration time_limit) const {
  Instant next = never;
  for (const auto& [reservation, nodes] : reservations_) {
    for (const Instant edge : {reservation->from - time_limit + Duration(1), reservation->from, reservation->to}) {
      next = edge > start ? std::min(next, edge) : next;
    }
    if (reservation->from - time_limit >= next) {
      break;
    }
  }
  return next;
}

const State::Reserved* State::reservation_of(const JobClass& jobs, Instant time) const {
  const auto is_theirs = [&](const Reserved& each) {
    return each.reservation->name == jobs.job.reservation && each.reservation->to > time;
  };
  const auto own = jobs.job.reservation.empty() ? reservations_.end() : std::ranges::find_if(reservations_, is_theirs);
  return own == reservations_.end() ? nullptr : &*own;
}

void State::evaluate(JobClass& jobs, Instant now) {
  if (std::exchange(jobs.site_version, version_) == version_) {
    return;
  }
  const JobSubmitted& job = jobs.job;
  const Terms& terms = limits_->terms_of(job.role, jobs.user, jobs.partition, job.qos);
  const PartitionNodes& partition = partition_named(terms.partition_name);
  Shape& shape = jobs.shape = Shape::of(job, jobs.waiting);
  jobs.terms = &terms;
  jobs.request = request_of(*rules_, terms, shape.of_task, shape.tasks, shape.nodes,
                            terms.partition->time_limit_of(job), job.options.licences);
  jobs.is_exclusive = job.options.is_exclusive || terms.partition->is_exclusive || rules_->grain == Rules::Grain::node;
  jobs.nodes = allowed_nodes(*this, jobs);
  shape.of_task = gaps_.known_part ? gaps_.known_part(shape.of_task) : shape.of_task;
  if (!rules_->counts_memory) {
    shape.of_task.set(Kind::mem(), {});
  }
  const auto find_need = [&] {
    jobs.need =
        nodes_.need_for(shape.of_task, shape.tasks_on_node(), is_slurms_ ? RoleId() : job.role, jobs.is_exclusive);
    jobs.can_ever_fit = fits_when_empty(jobs, jobs.nodes);
  };
  find_need();
  // Its nodes were of different sizes; or, in a record, not like those that are stated.
  if (!jobs.can_ever_fit &&
      (gaps_.known_part ? shape.tasks > 1 : shape.nodes > 1 && partition.nodes.size() >= shape.nodes)) {
    shape.nodes = 0;
    find_need();
  }

  if (is_slurms_) {
    const ClusterSize cluster{nodes_.present().size(), nodes_.total()[Kind::cpus()]};
    jobs.fixed = fixed_points(rules_->priority, terms, jobs.request, cluster, partition.total, job.options.nice);
    jobs.usage_place = usage_.place_of(job.role, jobs.user, terms.partition_name, now);
  }
  if (jobs.is_exclusive && jobs.can_ever_fit && shape.nodes > 0) {
    raise_to_least_given(jobs);
  }
  jobs.refusal = why_never(*this, jobs);
}

void State::raise_to_least_given(JobClass& jobs) const {
  std::optional<Resources> least;
  for (const auto& [total, size] : nodes_.sizes()) {
    if (const std::optional<NodeIndex> node = (size.nodes & jobs.nodes & jobs.need->large_enough()).next(0)) {
      const Resources given = given_on(jobs, *node, jobs.shape.tasks / jobs.shape.nodes);
      least = min(least.value_or(given), given);
    }
  }
  jobs.request = request_with(jobs, least.value_or(Resources()) * jobs.shape.nodes, jobs.shape.nodes);
}

Request State::request_with(const JobClass& jobs, const Resources& given, TaskCount nodes) const {
  Request request = jobs.request;
  request.total =
      max(request.total,
          request_of(*rules_, *jobs.terms, given, 1, 1, request.time_limit, jobs.job.options.licences).total);
  request.total.set(nodes_kind(), Amount::units(nodes));
  return request;
}

Resources State::given_on(const JobClass& jobs, NodeIndex node, TaskCount tasks) const {
  Resources given = jobs.shape.of_task * tasks;
  const Resources& all = nodes_[node].total;
  const Amount asked = given[Kind::cpus()];
  const Amount cpus =
      jobs.is_exclusive ? all[Kind::cpus()] : rules_->rounded_cpus(nodes_[node].id, asked, all[Kind::cpus()]);
  if (cpus > asked) {
    given.set(Kind::cpus(), cpus);
    if (jobs.job.options.has_memory_per_cpu && !asked.is_zero()) {
      given.set(Kind::mem(), std::min(Fraction::of(cpus, asked).rounded_down(given[Kind::mem()]), all[Kind::mem()]));
    }
  }
  for (const auto& [kind, amount] : jobs.is_exclusive ? all : Resources()) {
    if (kind == Kind::gpus() || (is_gpu_type(kind) && kind.is_plain())) {
      given.set(kind, amount);
    }
  }
  return given;
}

bool State::fits(const JobClass& jobs, const NodeSet& nodes, std::optional<Instant> by) {
  return (!gaps_.leaves_room || gaps_.leaves_room(jobs, nodes, by)) && fits_on_nodes(jobs, nodes, by);
}

bool State::fits_on_nodes(const JobClass& jobs, const NodeSet& nodes, std::optional<Instant> by) {
  if (nodes_.are_idle()) {
    return fits_when_empty(jobs, nodes);
  }
  const NodeSet& with_room = nodes_.with_room_for(*jobs.need);
  if (jobs.shape.nodes > 0) {
    return with_room.has_in_common(nodes, jobs.shape.nodes) ||
           (by && nodes_.earliest_room(*jobs.need, nodes, jobs.shape.nodes, *by) != never);
  }
  if (!by) {
    return suffices(jobs, with_room & nodes, [&](NodeIndex node) -> const Amounts& { return nodes_[node].free; });
  }
  return suffices(jobs, jobs.need->large_enough() & nodes,
                  [&](NodeIndex node) -> const Amounts& { return nodes_.free_by(node, *by); });
}

// Most tries of a long plan fail here, at the cost of a few words for each size of node.
bool State::fits_when_empty(const JobClass& jobs, const NodeSet& nodes) const {
  if (jobs.shape.nodes > 0) {
    return jobs.need->large_enough().has_in_common(nodes, jobs.shape.nodes);
  }
  TaskCount missing = jobs.shape.tasks;
  for (auto size = nodes_.sizes().begin(); missing > 0 && size != nodes_.sizes().end(); ++size) {
    missing -= std::min(missing, jobs.need->tasks_in(size->second.capacity)) * (size->second.nodes & nodes).size();
  }
  return missing <= 0;
}

std::uint64_t State::update_order(Instant now) {
  return order_version_ += is_slurms_ && fair_shares_->update(now) ? 1U : 0U;
}

Rank State::rank_of(const JobClass& jobs, Instant arrival, std::uint64_t serial, Instant now) const {
  if (!is_slurms_) {
    return {.arrival = arrival, .serial = serial};
  }
  const PrioritySettings& settings = rules_->priority;
  const Points sum = jobs.fixed.sum() + fair_share_points(settings, fair_shares_->factor_of(jobs.usage_place)) +
                     age_points(settings, accrual_.ages_from(serial).value_or(arrival), now);
  return {rules_->preempt_by == Rules::PreemptBy::qos ? jobs.terms->qos->preemption_depth : 0,
          !jobs.job.reservation.empty(),
          jobs.terms->partition->tier,
          priority_from(sum),
          arrival,
          serial};
}

Priority State::priority_of(const JobClass& jobs, Instant arrival, Instant now) const {
  const PrioritySettings& settings = rules_->priority;
  return priority_from(jobs.fixed, fair_share_points(settings, fair_shares_->factor_of(jobs.usage_place)),
                       age_points(settings, arrival, now));
}

}  // namespace fairledger::site
