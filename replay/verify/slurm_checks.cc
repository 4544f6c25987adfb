#include "replay/verify/slurm_checks.h"

#include "allocator/resource_names.h"
#include "allocator/site/rules/features.h"
#include "ledger/proof/reexecution.h"

namespace fairledger::audit {

using site::Limit;

// In the order in which they override each other.
std::vector<SlurmChecks::Holder> SlurmChecks::holders_of(const Job& job) const {
  const Name partition = partition_of(job);
  const Name qos = rules_->qos_of(job.declared, job.user);
  std::vector<Holder> holders{{fmt::format("QOS {}", qos.text()), &rules_->qos(qos).limits, true}};
  if (const Name& other = rules_->partition(partition).qos; !other.empty() && other != qos) {
    holders.insert(rules_->qos(qos).overrides_partition_qos ? holders.end() : holders.begin(),
                   {fmt::format("QOS {}", other.text()), &rules_->qos(other).limits, true});
  }
  const Name account = rules_->account_of(job.declared.role);
  for (const Name& place : {partition, Name()}) {
    const auto& users = rules_->account(account).users;
    if (const auto own = users.find({job.user, place}); own != users.end()) {
      holders.push_back(
          {fmt::format("user {} in {} {}", job.user.text(), account.text(), place.text()), &own->second.limits, false});
      break;
    }
  }
  for (Name above = account; !above.empty(); above = rules_->parent_of(above)) {
    holders.push_back({fmt::format("account {}", above.text()), &rules_->account(above).limits, false});
  }
  return holders;
}

std::string SlurmChecks::scope_of(const Job& job, const Holder& holder, const Limit& limit) const {
  const bool by_account = limit.per == Limit::Per::account || (!holder.is_qos && limit.per == Limit::Per::user);
  return fmt::format("{}\n{}\n{}", holder.name,
                     by_account ? std::string(rules_->account_of(job.declared.role).text()) : "",
                     limit.per == Limit::Per::user ? job.user.text() : "");
}

void SlurmChecks::count(const Job& job, const Resources& resources, int sign) {
  std::set<std::string> scopes;
  for (const Holder& holder : holders_of(job)) {
    for (const Limit& limit : *holder.limits) {
      scopes.insert(scope_of(job, holder, limit));
    }
  }
  for (const std::string& scope : scopes) {
    Held& held = held_[scope];
    held.resources = sign > 0 ? held.resources + resources : held.resources - resources;
    held.jobs[job.declared.job] += sign;
    if (held.jobs[job.declared.job] == 0) {
      held.jobs.erase(job.declared.job);
    }
  }
}

void SlurmChecks::count_task(const Holdings::Task& task, int sign) {
  const auto found = jobs_.find(task.group.job);
  if (found == jobs_.end()) {
    return;
  }
  Job& job = found->second;
  job.partition = task.partition;
  if (rules_ != nullptr) {
    count(job, task.total(), sign);
  }
  job.waiting -= sign > 0 ? task.group.count : 0;
  job.running += sign * task.group.count;
  if (job.waiting <= 0 && job.running == 0) {
    jobs_.erase(found);
  }
}

void SlurmChecks::follow(const Record& record, const Policy& policy) {
  if (!std::holds_alternative<Cycle>(record.body) || rules_ == nullptr) {
    holdings_.follow(record);
  }
  if (policy.slurm != rules_) {
    recount(policy);
  }
  const auto* const applied = std::get_if<AppliedEvent>(&record.body);
  if (applied == nullptr) {
    return;
  }
  if (const auto* const job = std::get_if<JobSubmitted>(&applied->event)) {
    jobs_[job->job] = {*job, job->user.empty() ? holdings_.own_user(job->framework) : job->user, job->tasks};
  } else if (const auto* const cancelled = std::get_if<JobCancelled>(&applied->event)) {
    if (const auto found = jobs_.find(cancelled->job); found != jobs_.end() && found->second.running == 0) {
      jobs_.erase(found);
    } else if (found != jobs_.end()) {
      found->second.waiting = 0;
    }
  }
}

void SlurmChecks::recount(const Policy& policy) {
  rules_ = policy.slurm;
  held_.clear();
  sorted_nodes_.clear();
  for (const auto& [id, task] : holdings_.tasks()) {
    if (rules_ != nullptr && jobs_.contains(task.group.job)) {
      count(jobs_.at(task.group.job), task.total(), +1);
    }
  }
}

void SlurmChecks::check_place(Instant now, const Offer& offer, const Job& job) {
  const Name name = partition_of(job);
  const site::Partition& partition = rules_->partition(name);
  const auto [nodes, is_new] = sorted_nodes_.try_emplace(name);
  if (is_new && partition.nodes) {
    nodes->second = *partition.nodes;
    std::ranges::sort(nodes->second);
  }
  if (!partition.is_up || (partition.nodes && !std::ranges::binary_search(nodes->second, offer.agent))) {
    breaches_.push_back(
        fmt::format("{} lies outside partition {}, or that is not up", describe(offer), quote(name.text())));
  }
  if (!job.partition.empty() && std::ranges::count(rules_->partitions_of(job.declared), job.partition) == 0) {
    breaches_.push_back(fmt::format("{} is in a partition that its job does not name", describe(offer)));
  }
  if (const Name& features = job.declared.options.features;
      !features.empty() && rules_->has_features &&
      !site::has_features(rules_->node(offer.agent).features, features.text())) {
    breaches_.push_back(fmt::format("{} lacks the features of its job", describe(offer)));
  }
  const Duration limit = time_limit_of(job);
  const site::Qos& qos = rules_->qos(rules_->qos_of(job.declared, job.user));
  if (limit > partition.max_time.value_or(limit) && !qos.may_pass_max_time) {
    breaches_.push_back(fmt::format("{} is for a job that passes its partition's MaxTime", describe(offer)));
  }
  const auto has_node = [&](const site::Reservation& each) { return std::ranges::count(each.nodes, offer.agent) != 0; };
  const bool is_in_its_own = std::ranges::any_of(rules_->reservations, [&](const site::Reservation& each) {
    const bool may_use = (each.name == job.declared.reservation || each.is_magnetic) &&
                         rules_->admits(each, rules_->account_of(job.declared.role), job.user);
    return may_use && (each.from <= now || each.is_flexible) && now < each.to && has_node(each);
  });
  for (const site::Reservation& each : rules_->reservations) {
    if (!is_in_its_own && each.from < std::min(now + limit, each.to) && now < each.to && has_node(each)) {
      breaches_.push_back(fmt::format("{} reaches into reservation {}", describe(offer), quote(each.name.text())));
    }
  }
}

// Of the limits on amounts, those on what the job asks for by name.
void SlurmChecks::check_limits(const Offer& offer, const Job& job) {
  const JobSubmitted& declared = job.declared;
  const site::Qos& qos = rules_->qos(rules_->qos_of(declared, job.user));
  std::vector<const Limit*> overriding;
  for (const Holder& holder : holders_of(job)) {
    for (const Limit& limit : *holder.limits) {
      const bool is_overridden = std::ranges::any_of(overriding, [&](const Limit* other) {
        return other->measure == limit.measure && other->kind == limit.kind &&
               (other->per == limit.per || (limit.key == "MaxJobs" && other->per == Limit::Per::account));
      });
      const Held& held = held_[scope_of(job, holder, limit)];
      const Fraction factor = holder.is_qos ? Fraction{1, 1} : qos.limit_factor.value_or(Fraction{1, 1});
      const Amount most = factor.numerator > 0 ? factor.rounded_down(limit.bound) : limit.bound;
      const Amount asked = declared.resources[limit.kind];
      bool is_passed = false;
      if (limit.measure == Limit::Measure::jobs) {
        is_passed = job.running == 0 && Amount::units(std::ssize(held.jobs)) > limit.bound;
      } else if (limit.measure == Limit::Measure::held) {
        is_passed = !asked.is_zero() && held.resources[limit.kind] > most;
      } else if (limit.measure == Limit::Measure::job_most) {
        is_passed = asked * (declared.gang ? offer.jobs.front().count : 1) > most;
      } else if (limit.measure == Limit::Measure::wall) {
        is_passed = !qos.factors_requests && time_limit_of(job) > std::chrono::minutes(limit.bound / Amount::units(1));
      }
      if (is_passed && !is_overridden) {
        breaches_.push_back(fmt::format("{} passes {} of {}", describe(offer), limit.key, holder.name));
      }
    }
    for (const Limit& limit : *holder.limits) {
      if (holder.is_qos || !limit.key.starts_with("Grp")) {
        overriding.push_back(&limit);
      }
    }
  }
}

void SlurmChecks::check_plan(Instant now, const Cycle& cycle, const PlannedStart& planned) {
  const auto offer = std::ranges::lower_bound(cycle.offers, planned.offer, {}, &Offer::id);
  if (offer == cycle.offers.end() || offer->id != planned.offer || offer->jobs.empty() ||
      !jobs_.contains(offer->jobs.front().job) || !jobs_.contains(planned.job)) {
    breaches_.push_back(fmt::format("the plan for job {} names no offer or no job", quote(planned.job)));
  } else if (now + time_limit_of(jobs_.at(offer->jobs.front().job)) > planned.start) {
    breaches_.push_back(fmt::format("{} delays the planned start of job {}", describe(*offer), quote(planned.job)));
  }
}

void SlurmChecks::check_preemption(const Preemption& preemption) {
  bool is_allowed = jobs_.contains(preemption.job) && jobs_.contains(preemption.by);
  if (is_allowed) {
    const Job& victim = jobs_.at(preemption.job);
    const Job& other = jobs_.at(preemption.by);
    std::int64_t top_tier = 0;
    for (const Name& name : rules_->partitions_of(other.declared)) {
      top_tier = std::max(top_tier, rules_->partition(name.empty() ? rules_->default_partition : name).tier);
    }
    const std::set<Name>& weaker = rules_->qos(rules_->qos_of(other.declared, other.user)).preempts;
    is_allowed = rules_->preempt_by == site::Rules::PreemptBy::partition
                     ? top_tier > rules_->partition(partition_of(victim)).tier
                     : rules_->preempt_by == site::Rules::PreemptBy::qos &&
                           weaker.contains(rules_->qos_of(victim.declared, victim.user));
  }
  if (!is_allowed) {
    breaches_.push_back(fmt::format("job {} may not preempt job {}", quote(preemption.by), quote(preemption.job)));
  }
}

std::vector<std::string> SlurmChecks::check(Instant now, const Cycle& cycle) {
  if (rules_ == nullptr) {
    return {};
  }
  std::ranges::for_each(cycle.timeouts.preempted, [&](const Preemption& each) { check_preemption(each); });
  holdings_.follow_timeouts(now, cycle.timeouts);
  std::vector<std::pair<const Job*, const Offer*>> counted;
  for (const Offer& offer : cycle.offers) {
    const auto job = offer.jobs.size() == 1 ? jobs_.find(offer.jobs.front().job) : jobs_.end();
    if (job == jobs_.end()) {
      breaches_.push_back(fmt::format("{} is not for one waiting job", describe(offer)));
      continue;
    }
    job->second.partition = offer.jobs.front().partition;
    count(job->second, offer.resources, +1);
    counted.emplace_back(&job->second, &offer);
    check_place(now, offer, job->second);
    if (rules_->enforces_limits) {
      check_limits(offer, job->second);
    }
  }
  std::ranges::for_each(counted, [&](const auto& each) { count(*each.first, each.second->resources, -1); });
  std::ranges::for_each(cycle.planned, [&](const PlannedStart& each) { check_plan(now, cycle, each); });
  return std::exchange(breaches_, {});
}

}  // namespace fairledger::audit
