#include "allocator/site/rules/limits.h"

#include "allocator/text.h"

namespace fairledger::site {
namespace {

std::int64_t whole_seconds(Duration length) { return std::chrono::floor<std::chrono::seconds>(length).count(); }

// Slurm cuts it to whole units before it counts it against a limit.
Amount whole_billing(const Rules& rules, const Terms& terms, const Resources& resources, TaskCount nodes) {
  return Amount::units(rules.billing_of(*terms.partition, resources, nodes) / Amount::units(1));
}

bool is_let_in(const Words& allowed, const Words& denied, const std::vector<std::string>& names) {
  const auto has_any = [&](const Words& listed) {
    return std::ranges::any_of(names, [&](const std::string& name) { return listed.contains(name); });
  };
  return allowed.empty() ? !has_any(denied) : has_any(allowed);
}

bool is_exceeded_alone(const Limit& limit, const Request& request) {
  const Amount amount = limit.kind == Kind() ? Amount::units(1) : request.total[limit.kind];
  switch (limit.measure) {
    case Limit::Measure::job_least:
      return amount < limit.bound;
    case Limit::Measure::on_node:
      return request.on_node[limit.kind] > limit.bound;
    case Limit::Measure::minutes_left:
    case Limit::Measure::job_minutes:
    case Limit::Measure::wall:
      return Int128{amount.thousandths()} * whole_seconds(request.counted_time) >
             Int128{limit.bound.thousandths()} * 60;
    default:
      return amount > limit.bound;
  }
}

void find_preemption(const Rules& rules, Terms& terms) {
  if (rules.preempt_by == Rules::PreemptBy::partition) {
    std::int64_t lowest = Partition().tier;
    std::int64_t highest = lowest;
    for (const auto& [name, partition] : rules.partitions) {
      lowest = std::min(lowest, partition.tier);
      highest = std::max(highest, partition.tier);
    }
    terms.may_preempt = terms.partition->tier > lowest;
    terms.is_preemptible = terms.partition->tier < highest &&
                           terms.partition->preempt_mode.value_or(rules.preempt_mode) != PreemptMode::off;
  } else if (rules.preempt_by == Rules::PreemptBy::qos) {
    terms.may_preempt = !terms.qos->preempts.empty();
    terms.is_preemptible = std::ranges::any_of(
        rules.all_qos, [&](const auto& other) { return other.second.preempts.contains(terms.qos_name); });
  }
}

void find_access(const Rules& rules, const std::vector<const Association*>& associations, Terms& terms) {
  const Partition& partition = *terms.partition;
  const std::string qos(terms.qos_name.text());
  std::vector<std::string> accounts;
  for (Name above = terms.account; !above.empty(); above = rules.parent_of(above)) {
    accounts.push_back(lowercase(above.text()));
  }
  const auto nearest = std::ranges::find_if(
      associations, [](const Association* association) { return association != nullptr && !association->qos.empty(); });
  terms.partition_admits_account = is_let_in(partition.allowed_accounts, partition.denied_accounts, accounts);
  terms.partition_admits_qos = is_let_in(partition.allowed_qos, partition.denied_qos, {qos});
  terms.account_has_qos = !rules.enforces_qos || nearest == associations.end() || (*nearest)->qos.contains(qos);
}

}  // namespace

Int128 Counter::left_at(Instant time) const { return held_times_ends - held * whole_seconds(time.time_since_epoch()); }

NodeSet Counter::counted_nodes() const {
  NodeSet nodes;
  for (const auto& [node, parts] : parts_on_node) {
    if (node != unknown_node) {
      nodes.set(node);
    }
  }
  return nodes;
}

Request request_of(const Rules& rules, const Terms& terms, const Resources& of_task, TaskCount tasks, TaskCount nodes,
                   Duration time_limit, const Resources& licences) {
  Request request{of_task * tasks + licences, of_task * (nodes == 0 ? 1 : (tasks + nodes - 1) / nodes), time_limit,
                  time_limit};
  if (const Fraction factor = terms.qos->usage_factor; rules.factors_running_minutes && terms.qos->factors_requests) {
    request.counted_time =
        std::chrono::seconds(factor.rounded_down(Amount::thousandths(whole_seconds(time_limit))).thousandths());
    request.counted_time = std::clamp<Duration>(request.counted_time, {}, longest_duration);
  }
  nodes = std::max<TaskCount>(nodes, 1);
  request.total.set(billing_kind(), whole_billing(rules, terms, request.total, nodes));
  request.total.set(nodes_kind(), Amount::units(nodes));
  return request;
}

const Terms& Limits::terms_of(const RoleId& role, const UserId& user, const Name& partition, const Name& qos) {
  const auto [place, is_new] = terms_.try_emplace({role, user, partition, qos});
  if (is_new) {
    place->second = make_terms({.role = role, .user = user, .partition = partition, .qos = qos});
  }
  return place->second;
}

// Where several state the same limit, the first holds: the partition's QOS, the job's, and then the associations. But
// the group limits of associations all hold together.
Terms Limits::make_terms(const JobSubmitted& job) {
  Terms terms{rules_.partition_of(job), rules_.qos_of(job, job.user), rules_.account_of(job.role)};
  terms.partition = &rules_.partition(terms.partition_name);
  terms.qos = &rules_.qos(terms.qos_name);
  const std::vector<const Association*> associations =
      rules_.associations_of(terms.account, job.user, terms.partition_name);
  find_access(rules_, associations, terms);
  find_preemption(rules_, terms);
  terms.ignores_used_minutes = rules_.factors_running_minutes && terms.qos->usage_factor.numerator == 0;

  std::vector<const Limit*> stated;
  std::vector<Name> all_qos{terms.qos_name};
  if (const Name& other = terms.partition->qos; !other.empty() && other != terms.qos_name) {
    all_qos.insert(terms.qos->overrides_partition_qos ? all_qos.end() : all_qos.begin(), other);
  }
  for (const Name& name : all_qos) {
    add_limits(terms, rules_.qos(name).limits, {Holder::Kind::qos, name}, job.user, stated);
  }
  const bool is_by_partition = rules_.account(terms.account).users.contains({job.user, terms.partition_name});
  Holder holder{Holder::Kind::user, terms.account, job.user, is_by_partition ? terms.partition_name : Name()};
  for (const Association* association : associations) {
    if (association != nullptr) {
      add_limits(terms, association->limits, holder, job.user, stated);
      terms.association_priority =
          terms.association_priority > 0 ? terms.association_priority : association->priority.value_or(0);
    }
    holder = {Holder::Kind::account, holder.kind == Holder::Kind::user ? holder.name : rules_.parent_of(holder.name)};
  }
  return terms;
}

void Limits::apply_to(Terms& terms, AppliedLimit applied) {
  using enum Limit::Measure;
  const Limit::Measure measure = applied.limit->measure;
  if (const std::optional<Fraction>& factor = terms.qos->limit_factor; factor && factor->numerator > 0 &&
                                                                       applied.holder.kind != Holder::Kind::qos &&
                                                                       (measure == held || measure == job_most)) {
    Limit& scaled = scaled_.emplace_back(*applied.limit);
    scaled.bound = Amount::units(factor->rounded_down(scaled.bound) / Amount::units(1));
    applied.limit = &scaled;
  }
  if (measure == accruing) {
    terms.on_accruing = terms.on_accruing.value_or(applied);
  } else if (measure == minutes_used) {
    terms.budgets.push_back(applied);
  } else {
    (applied.counter == nullptr ? terms.on_each_job : terms.on_running_work).push_back(applied);
  }
}

void Limits::add_limits(Terms& terms, const std::vector<Limit>& limits, const Holder& holder, const UserId& user,
                        std::vector<const Limit*>& stated) {
  const bool is_association = holder.kind != Holder::Kind::qos;
  for (std::size_t place = 0; rules_.enforces_limits && place < limits.size(); ++place) {
    const Limit& limit = limits[place];
    // An association's MaxJobs is for each user in each account.
    const bool is_by_both = is_association && limit.per == Limit::Per::user;
    Counter* counter = nullptr;
    if (limit.is_on_running_work() || limit.measure == Limit::Measure::accruing) {
      counter = &counters_[{holder, place, limit.per == Limit::Per::account || is_by_both ? terms.account : Name(),
                            limit.per == Limit::Per::user ? user : UserId()}];
      counter->limit = &limit;
      counter->holder = holder;
    }
    if (limit.is_on_running_work()) {
      terms.counters.push_back(counter);
    }
    const auto overrides = [&](const Limit* other) {
      return other->measure == limit.measure && other->kind == limit.kind &&
             (other->per == limit.per || (is_by_both && other->per != Limit::Per::group));
    };
    if (std::ranges::none_of(stated, overrides)) {
      apply_to(terms, {&limit, holder, counter});
    }
  }
  for (const Limit& limit : limits) {
    if (!is_association || limit.per != Limit::Per::group || !limit.is_on_running_work()) {
      stated.push_back(&limit);
    }
  }
}

Amount Limits::rate_in(const Limit& limit, const Terms& terms, const Resources& held, TaskCount nodes) const {
  const Amount own = limit.kind == nodes_kind() ? Amount::units(nodes) : held[limit.kind];
  const Amount amount = limit.kind == billing_kind() ? whole_billing(rules_, terms, held, nodes) : own;
  const bool is_factored = limit.measure != Limit::Measure::held && rules_.factors_running_minutes;
  return is_factored ? terms.qos->usage_factor.rounded_down(amount) : amount;
}

void Limits::count(const Terms& terms, NodeIndex node, const Resources& held, Instant end, int sign) const {
  for (Counter* counter : terms.counters) {
    const Limit& limit = *counter->limit;
    if (limit.is_on_nodes()) {
      counter->parts_on_node[node] += sign;
      if (counter->parts_on_node[node] == 0) {
        counter->parts_on_node.erase(node);
      }
    } else if (limit.measure != Limit::Measure::jobs) {
      const Int128 amount = rate_in(limit, terms, held, 1).thousandths();
      counter->held += amount * sign;
      counter->held_times_ends += amount * sign * whole_seconds(end.time_since_epoch());
    }
  }
}

void Limits::count_job(const Terms& terms, const Resources& licences, int sign) {
  for (Counter* counter : terms.counters) {
    const Limit& limit = *counter->limit;
    const Amount of_licences = limit.measure == Limit::Measure::held ? licences[limit.kind] : Amount();
    counter->held +=
        Int128{(limit.measure == Limit::Measure::jobs ? Amount::units(1) : of_licences).thousandths()} * sign;
  }
}

const AppliedLimit* first_exceeded_alone(const Terms& terms, const Request& request) {
  for (const std::vector<AppliedLimit>* limits : {&terms.on_each_job, &terms.on_running_work}) {
    for (const AppliedLimit& applied : *limits) {
      if (is_exceeded_alone(*applied.limit, request)) {
        return &applied;
      }
    }
  }
  return nullptr;
}

Instant end_of_excess(const AppliedLimit& applied, const Terms& terms, const Request& request) {
  const Counter& counter = *applied.counter;
  const Limit& limit = *applied.limit;
  if (counter.held == 0 || terms.ignores_used_minutes) {
    return never;
  }
  const Int128 at_epoch = counter.held_times_ends +
                          Int128{request.total[limit.kind].thousandths()} * whole_seconds(request.counted_time) -
                          Int128{limit.bound.thousandths()} * 60;
  const Int128 seconds = (at_epoch + counter.held - 1) / counter.held;
  return seconds < whole_seconds(latest_time.time_since_epoch())
             ? Instant(std::chrono::seconds(static_cast<std::int64_t>(seconds)))
             : never;
}

const AppliedLimit* first_exceeded(const Terms& terms, const Request& request, bool is_new_job, Instant now) {
  for (const AppliedLimit& applied : terms.on_running_work) {
    const Limit& limit = *applied.limit;
    const Counter& counter = *applied.counter;
    const Int128 bound = limit.bound.thousandths();
    const Int128 asked = request.total[limit.kind].thousandths();
    bool is_exceeded = false;
    if (limit.measure == Limit::Measure::jobs) {
      is_exceeded = is_new_job && counter.held >= bound;
    } else if (limit.measure == Limit::Measure::minutes_left) {
      const Int128 left = terms.ignores_used_minutes ? 0 : counter.left_at(now);
      is_exceeded = asked > 0 && left + asked * whole_seconds(request.counted_time) > bound * 60;
    } else if (!limit.is_on_nodes()) {
      is_exceeded = asked > 0 && counter.held + asked > bound;
    }
    if (is_exceeded) {
      return &applied;
    }
  }
  return nullptr;
}

}  // namespace fairledger::site
