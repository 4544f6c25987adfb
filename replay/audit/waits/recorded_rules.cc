#include "replay/audit/waits/recorded_rules.h"

#include "allocator/resource_text.h"
#include "allocator/text.h"

namespace fairledger::audit {
namespace {

// The levels of the tree of shares, down to the user, that the two have in common.
std::ptrdiff_t levels_shared(const AllocatorState::Usage& one, const AllocatorState::Usage& other) {
  const std::vector<std::string_view> path = split(one.role.text(), "/");
  return std::ranges::mismatch(path, split(other.role.text(), "/")).in1 - path.begin() +
         (one.role == other.role && one.user == other.user ? 1 : 0);
}

// At each level of the tree, one branch has a tenth more usage and the other a tenth less, and each is a
// PriorityCalcPeriod further that way.
slurm::DecayedUsage tilted(const slurm::DecayedUsage& usage, std::size_t against, std::size_t in_favour_of,
                           const slurm::PrioritySettings& settings, Instant now) {
  slurm::DecayedUsage copy;
  for (const slurm::DecayedUsage::Entry& entry : usage.entries()) {
    const std::ptrdiff_t tilt =
        levels_shared(entry, usage.entries()[against]) - levels_shared(entry, usage.entries()[in_favour_of]);
    const Int128 at_tick = slurm::DecayedUsage::at_last_tick(entry, now, settings);
    const Int128 of_a_period = entry.rate * settings.calc_period.count();
    Int128 amount = at_tick;
    if (tilt != 0) {
      amount = tilt > 0 ? std::max(at_tick, entry.at(now, settings)) : std::max<Int128>(at_tick - of_a_period, 0);
    }
    for (std::ptrdiff_t level = 0; level < std::min<std::ptrdiff_t>(std::abs(tilt), 10); ++level) {
      amount += (tilt > 0 ? amount : -amount) / 10;
    }
    copy.restore({entry.role, entry.user, entry.partition, settings.tick_at(now), amount});
  }
  return copy;
}

}  // namespace

void RecordedRules::set_policy(const PolicyDocument& document, const RecordedNodes& nodes, Instant now) {
  const bool is_first = rules_ == nullptr;
  if (!is_first) {
    usage_.stop_all(now, rules_->priority);
  }
  fair_shares_.reset();
  limits_.reset();
  policy_ = Policy::from(document);
  rules_ = policy_.slurm != nullptr ? policy_.slurm : std::make_shared<const slurm::Rules>(slurm::Rules::of(policy_));
  if (is_first) {
    std::ranges::for_each(past_.usage_at(now, *rules_), [&](const auto& usage) { usage_.restore(usage); });
  }
  limits_.emplace(*rules_);
  fair_shares_.emplace(*rules_, usage_);
  runs_of_job_.clear();
  std::ranges::for_each(nodes.runs(), [&](const auto& entry) { count(entry.second, nodes, +1, now); });
}

void RecordedRules::count(const RecordedNodes::Run& run, const RecordedNodes& nodes, int sign, Instant now) {
  const JobSubmitted& job = run.job->declared;
  const slurm::Terms& terms = limits_->terms_of(job, job.user);
  const bool is_offer = run.job->part == RecordedJob::Part::offer;
  if (!terms.counters.empty()) {
    Resources elsewhere = run.job->given;
    for (const RecordedNodes::Part& part : run.parts) {
      elsewhere -= part.held;
    }
    if (run.parts.empty()) {
      limits_->count(terms, {}, elsewhere.by_name(), run.planned_end, sign);
    }
    for (const RecordedNodes::Part& part : run.parts) {
      const Resources held = part.held + std::exchange(elsewhere, {});
      limits_->count(terms, nodes.id_of(part.node), held.by_name(), run.planned_end, sign);
    }
    int& runs = runs_of_job_[job.job];
    runs += sign;
    if (!is_offer && runs == (sign > 0 ? 1 : 0)) {
      slurm::Limits::count_job(terms, sign);
    }
    if (runs == 0) {
      runs_of_job_.erase(job.job);
    }
  }
  if (knows_order() && !is_offer) {
    const Amount rate = slurm::usage_rate(*rules_, job, job.user, run.job->given.by_name(),
                                          std::max<TaskCount>(std::ssize(run.parts), 1));
    usage_.change_rate(usage_.place_of(job.role, job.user, terms.partition_name, now),
                       Int128{rate.thousandths()} * sign, now, rules_->priority);
  }
}

RecordedRules::Standing RecordedRules::standing_of(const JobSubmitted& job, const RecordedNodes::Need& need,
                                                   const RecordedNodes& nodes, Instant now) {
  const slurm::Terms& terms = limits_->terms_of(job, job.user);
  Standing standing{.terms = &terms,
                    .request = slurm::request_of(*rules_, terms, job.resources.by_name(), need.shape.tasks,
                                                 need.shape.nodes, rules_->time_limit_of(job)),
                    .has_reservation = !job.reservation.empty()};
  if (knows_order()) {
    Resources in_partition = nodes.size_of(need.partition);
    in_partition.set(nodes_kind(), Amount::units(need.partition.size()));
    standing.fixed = slurm::fixed_points(rules_->priority, terms, standing.request,
                                         {nodes.present().size(), nodes.cluster()[Kind::cpus()]}, in_partition);
    standing.usage_place = usage_.place_of(job.role, job.user, terms.partition_name, now);
  }
  return standing;
}

Rank RecordedRules::rank_of(const Standing& standing, JobIndex index, Instant arrival, Instant now) {
  if (!knows_order()) {
    return {.job = index};
  }
  const slurm::PrioritySettings& settings = rules_->priority;
  fair_shares_->update(now);
  const slurm::Points sum = standing.fixed.sum() +
                            slurm::fair_share_points(settings, fair_shares_->factor_of(standing.usage_place)) +
                            slurm::age_points(settings, arrival, now);
  const int depth = rules_->preempt_by == slurm::Rules::PreemptBy::qos ? standing.terms->qos->preemption_depth : 0;
  return {{depth, standing.has_reservation, standing.terms->partition->tier}, slurm::priority_from(sum), index};
}

bool RecordedRules::is_surely_ahead(const Standing& of_first, const RecordedJob& first, const Standing& of_second,
                                    const RecordedJob& second, Instant now) const {
  const slurm::PrioritySettings& settings = rules_->priority;
  const slurm::DecayedUsage usage = tilted(usage_, of_first.usage_place, of_second.usage_place, settings, now);
  slurm::FairShares shares(*rules_, usage);
  shares.update(now);
  const auto points_without_age = [&](const Standing& standing) {
    return standing.fixed.sum() + slurm::fair_share_points(settings, shares.factor_of(standing.usage_place));
  };
  if (points_without_age(of_first) >= points_without_age(of_second) && first.submit < second.submit &&
      first.wait.from < second.wait.from) {
    return true;
  }
  const auto priority_of = [&](const Standing& standing, Instant arrival) {
    return slurm::priority_from(points_without_age(standing) + slurm::age_points(settings, arrival, now));
  };
  const std::int64_t to_beat = priority_of(of_second, second.wait.from - settings.calc_period);
  return priority_of(of_first, first.wait.from) > to_beat + to_beat / 100;
}

// The rules take a role's limit for its account's GrpTRES.
std::string RecordedRules::text_of(const slurm::AppliedLimit& limit) const {
  constexpr std::string_view account = "account ";
  if (!knows_order() && limit.holder.starts_with(account)) {
    const Name name(std::string_view(limit.holder).substr(account.size()));
    if (!rules_->account(name).is_slurms) {
      return fmt::format("role {} limit={}:{}", name.text(), limit.limit->kind.text(), to_text(limit.limit->bound));
    }
  }
  return limit.text();
}

std::string RecordedRules::refusal_of(const Standing& standing) const {
  std::string refusal = slurm::Limits::refusal_of(*standing.terms, standing.request);
  for (const slurm::AppliedLimit& limit : standing.terms->on_running_work) {
    if (!refusal.empty() && refusal == limit.text()) {
      return text_of(limit);
    }
  }
  return refusal;
}

}  // namespace fairledger::audit
