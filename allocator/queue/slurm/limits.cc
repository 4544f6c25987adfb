#include "allocator/queue/slurm/limits.h"

#include "allocator/queue/slurm/values.h"
#include "allocator/resource_names.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger::slurm {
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

std::string access_refusal(const Rules& rules, const Terms& terms, const Name& account,
                           const std::vector<const Association*>& associations) {
  const Partition& partition = *terms.partition;
  const std::string place = fmt::format("partition {}", terms.partition_name.text());
  const std::string qos(terms.qos_name.text());
  std::vector<std::string> accounts;
  for (Name above = account; !above.empty(); above = rules.parent_of(above)) {
    accounts.push_back(lowercase(above.text()));
  }
  if (!partition.is_up) {
    return place + " is not up";
  }
  if (!is_let_in(partition.allowed_accounts, partition.denied_accounts, accounts)) {
    return fmt::format("{} is closed to account {}", place, account.text());
  }
  if (!is_let_in(partition.allowed_qos, partition.denied_qos, {qos})) {
    return fmt::format("{} is closed to QOS {}", place, qos);
  }
  const auto nearest = std::ranges::find_if(
      associations, [](const Association* association) { return association != nullptr && !association->qos.empty(); });
  if (rules.enforces_qos && nearest != associations.end() && !(*nearest)->qos.contains(qos)) {
    return fmt::format("QOS {} is closed to account {}", qos, account.text());
  }
  return "";
}

bool is_passed_by_one_job(const Limit& limit, const Request& request) {
  const Amount amount = limit.kind == Kind() ? Amount::units(1) : request.total[limit.kind];
  switch (limit.measure) {
    case Limit::Measure::job_least:
      return amount < limit.bound;
    case Limit::Measure::on_node:
      return request.on_node[limit.kind] > limit.bound;
    case Limit::Measure::minutes_left:
    case Limit::Measure::job_minutes:
    case Limit::Measure::wall:
      return Int128{amount.thousandths()} * whole_seconds(request.time_limit) > Int128{limit.bound.thousandths()} * 60;
    default:
      return amount > limit.bound;
  }
}

}  // namespace

std::string AppliedLimit::text() const {
  if (limit->measure == Limit::Measure::wall) {
    return fmt::format("{} {}={}", holder, limit->key,
                       time_text(std::chrono::minutes(limit->bound / Amount::units(1))));
  }
  Ceiling bound;
  bound.lower_to(limit->kind, limit->bound);
  return fmt::format("{} {}={}", holder, limit->key, limit->kind == Kind() ? to_text(limit->bound) : tres_text(bound));
}

Request request_of(const Rules& rules, const Terms& terms, const Resources& of_task, TaskCount tasks, TaskCount nodes,
                   Duration time_limit) {
  Request request{of_task * tasks, of_task * (nodes == 0 ? 1 : (tasks + nodes - 1) / nodes), time_limit};
  nodes = std::max<TaskCount>(nodes, 1);
  request.total.set(billing_kind(), whole_billing(rules, terms, request.total, nodes));
  request.total.set(nodes_kind(), Amount::units(nodes));
  return request;
}

const Terms& Limits::terms_of(const JobSubmitted& job, const UserId& user) {
  const auto [place, is_new] = terms_.try_emplace({job.role, user, job.partition, job.qos});
  if (is_new) {
    place->second = make_terms(job, user);
  }
  return place->second;
}

// Where several state the same limit, the first holds: the partition's QOS, the job's, and then the associations. But
// the group limits of associations all hold together.
Terms Limits::make_terms(const JobSubmitted& job, const UserId& user) {
  Terms terms{rules_.partition_of(job), rules_.qos_of(job, user)};
  terms.partition = &rules_.partition(terms.partition_name);
  terms.qos = &rules_.qos(terms.qos_name);
  const Name account = rules_.account_of(job.role);
  const std::vector<const Association*> associations = rules_.associations_of(account, user, terms.partition_name);
  terms.refusal = access_refusal(rules_, terms, account, associations);

  std::vector<const Limit*> stated;
  const auto is_stated = [&](const Limit& limit) {
    return std::ranges::any_of(stated, [&](const Limit* other) {
      const bool is_same_scope = other->per == limit.per || (limit.key == "MaxJobs" && other->per != Limit::Per::group);
      return other->measure == limit.measure && other->kind == limit.kind && is_same_scope;
    });
  };
  std::vector<Name> all_qos{terms.qos_name};
  if (const Name& other = terms.partition->qos; !other.empty() && other != terms.qos_name) {
    all_qos.insert(terms.qos->flags.contains("overpartqos") ? all_qos.end() : all_qos.begin(), other);
  }
  for (const Name& name : all_qos) {
    add_limits(terms, rules_.qos(name).limits, fmt::format("QOS {}", name.text()), is_stated, account, user);
    std::ranges::transform(rules_.qos(name).limits, std::back_inserter(stated),
                           [](const Limit& limit) { return &limit; });
  }
  Name owner = account;
  for (std::size_t level = 0; level < associations.size(); ++level) {
    owner = level < 2 ? owner : rules_.parent_of(owner);
    if (associations[level] == nullptr) {
      continue;
    }
    const bool is_by_partition = rules_.account(account).users.contains({user, terms.partition_name});
    const std::string holder =
        level > 0 ? fmt::format("account {}", owner.text())
                  : fmt::format("user {} in account {}{}{}", user.text(), account.text(),
                                is_by_partition && !terms.partition_name.empty() ? " and partition " : "",
                                is_by_partition ? terms.partition_name.text() : "");
    add_limits(terms, associations[level]->limits, holder, is_stated, account, user);
    for (const Limit& limit : associations[level]->limits) {
      if (!limit.key.starts_with("Grp")) {
        stated.push_back(&limit);
      }
    }
    terms.association_priority =
        terms.association_priority > 0 ? terms.association_priority : associations[level]->priority.value_or(0);
  }
  return terms;
}

void Limits::add_limits(Terms& terms, const std::vector<Limit>& limits, const std::string& holder,
                        const std::function<bool(const Limit&)>& is_overridden, const Name& account,
                        const UserId& user) {
  for (const Limit& limit : limits) {
    Counter* counter = nullptr;
    if (limit.is_on_running_work() && rules_.enforces_limits) {
      const bool is_by_account = limit.per == Limit::Per::account || limit.key == "MaxJobs";
      counter = &counters_[{holder, limit.per, is_by_account ? account : Name(),
                            limit.per == Limit::Per::user ? user.name() : Name()}];
      if (limit.kind == nodes_kind() && limit.measure == Limit::Measure::held) {
        counter->counts_nodes = true;
      } else if (limit.measure != Limit::Measure::jobs) {
        (limit.measure == Limit::Measure::held ? counter->held : counter->held_times_ends).try_emplace(limit.kind);
        counter->held.try_emplace(limit.kind);
      }
      if (std::ranges::count(terms.counters, counter) == 0) {
        terms.counters.push_back(counter);
      }
    }
    if (rules_.enforces_limits && !is_overridden(limit)) {
      (counter == nullptr ? terms.on_each_job : terms.on_running_work).push_back({&limit, holder, counter});
    }
  }
}

void Limits::count(const Terms& terms, const AgentId& node, const Resources& held, Instant end, int sign) const {
  const auto amount_of = [&](const Kind& kind) {
    if (kind == billing_kind()) {
      return whole_billing(rules_, terms, held, 1);
    }
    return kind == nodes_kind() ? Amount::units(1) : held[kind];
  };
  for (Counter* counter : terms.counters) {
    for (auto& [kind, sum] : counter->held) {
      sum += Int128{amount_of(kind).thousandths()} * sign;
    }
    for (auto& [kind, sum] : counter->held_times_ends) {
      sum += Int128{amount_of(kind).thousandths()} * whole_seconds(end.time_since_epoch()) * sign;
    }
    if (counter->counts_nodes) {
      counter->nodes[node] += sign;
      if (counter->nodes[node] == 0) {
        counter->nodes.erase(node);
      }
    }
  }
}

void Limits::count_job(const Terms& terms, int sign) {
  for (Counter* counter : terms.counters) {
    counter->jobs += sign;
  }
}

std::string Limits::refusal_of(const Terms& terms, const Request& request) {
  const Partition& partition = *terms.partition;
  const TaskCount nodes = request.total[nodes_kind()] / Amount::units(1);
  const auto bound_text = [&](std::string_view key, const auto& value) {
    return fmt::format("partition {} {}={}", terms.partition_name.text(), key, value);
  };
  if (!terms.refusal.empty()) {
    return terms.refusal;
  }
  if (partition.max_time && request.time_limit > *partition.max_time &&
      !terms.qos->flags.contains("partitiontimelimit")) {
    return bound_text("MaxTime", time_text(*partition.max_time));
  }
  if (nodes > partition.max_nodes && !terms.qos->flags.contains("partitionmaxnodes")) {
    return bound_text("MaxNodes", partition.max_nodes);
  }
  if (nodes < partition.min_nodes && !terms.qos->flags.contains("partitionminnodes")) {
    return bound_text("MinNodes", partition.min_nodes);
  }
  for (const std::vector<AppliedLimit>* limits : {&terms.on_each_job, &terms.on_running_work}) {
    for (const AppliedLimit& applied : *limits) {
      if (is_passed_by_one_job(*applied.limit, request)) {
        return applied.text();
      }
    }
  }
  return "";
}

const AppliedLimit* Limits::first_passed(const Terms& terms, const Request& request, bool is_new_job, Instant now) {
  for (const AppliedLimit& applied : terms.on_running_work) {
    const Limit& limit = *applied.limit;
    const Counter& counter = *applied.counter;
    const Int128 bound = limit.bound.thousandths();
    const Int128 asked = request.total[limit.kind].thousandths();
    bool is_passed = false;
    if (limit.measure == Limit::Measure::jobs) {
      is_passed = is_new_job && Amount::units(counter.jobs) >= limit.bound;
    } else if (limit.measure == Limit::Measure::minutes_left) {
      const Int128 left =
          counter.held_times_ends.at(limit.kind) - counter.held.at(limit.kind) * whole_seconds(now.time_since_epoch());
      is_passed = asked > 0 && left + asked * whole_seconds(request.time_limit) > bound * 60;
    } else if (limit.kind != nodes_kind()) {
      is_passed = asked > 0 && counter.held.at(limit.kind) + asked > bound;
    }
    if (is_passed) {
      return &applied;
    }
  }
  return nullptr;
}

}  // namespace fairledger::slurm
