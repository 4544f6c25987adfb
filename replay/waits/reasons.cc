#include "replay/waits/reasons.h"

#include <algorithm>
#include <numeric>

#include "allocator/site/spelling/reason_text.h"

namespace fairledger {

std::string_view to_text(WaitReason reason) {
  constexpr std::array names{"not_eligible", "limit", "outage", "resources", "priority", "unexplained"};
  return names.at(static_cast<std::size_t>(reason));
}

Duration WaitByReason::total() const { return std::accumulate(lengths.begin(), lengths.end(), Duration()); }

std::vector<std::pair<WaitReason, Duration>> WaitByReason::ranked() const {
  std::vector<std::pair<WaitReason, Duration>> all;
  for (std::size_t reason = 0; reason < wait_reason_count; ++reason) {
    if (lengths.at(reason) > Duration::zero()) {
      all.emplace_back(static_cast<WaitReason>(reason), lengths.at(reason));
    }
  }
  std::ranges::stable_sort(all, std::greater(), [](const auto& entry) { return entry.second; });
  return all;
}

namespace audit {

bool Reasons::is_allocator_down() {
  bool is_down = false;
  for (const Period& downtime : queue_.record().downtimes) {
    is_down |= downtime.contains(now_);
    holds_until(downtime.from);
    holds_until(downtime.to);
  }
  return is_down;
}

void Reasons::note_limit(const site::Reason& cause) {
  if (cause.rule == site::Rule::budget) {
    holds_until(site_.rules().priority.tick_at(now_) + site_.rules().priority.calc_period);
  } else if (cause.rule == site::Rule::running_limit &&
             cause.limit->limit->measure == site::Limit::Measure::minutes_left) {
    holds_until(site::rounded_down(now_, std::chrono::minutes(1)) + std::chrono::minutes(1));
  }
}

void Reasons::note_coming_reservations(const InPartition& jobs) {
  const auto& all = site_.reservations();
  const Duration time_limit = jobs.request.time_limit;
  const auto next =
      std::ranges::partition_point(all, [&](const auto& each) { return each.reservation->from <= now_ + time_limit; });
  holds_until(next == all.end() ? never : next->reservation->from - time_limit);
}

NodeSet Reasons::open_nodes(const InPartition& jobs) {
  note_coming_reservations(jobs);
  return site::open_nodes(site_, jobs, start_) & jobs.large_nodes;
}

NodeSet Reasons::open_nodes(const WaitingClass& jobs) {
  NodeSet nodes;
  std::ranges::for_each(jobs.partitions, [&](const InPartition& each) { nodes |= open_nodes(each); });
  return nodes;
}

bool Reasons::is_at_a_limit(const WaitingClass& jobs, const InPartition& in_partition) {
  if (!in_partition.has_limits()) {
    return false;
  }
  const site::Reason cause = limit_on(site_, in_partition, now_, jobs.are_whole_jobs);
  note_limit(cause);
  return cause || node_limit_on(site_, in_partition);
}

Reasons::Answer Reasons::answer_for(const WaitingClass& jobs, const InPartition& in_partition) {
  using enum site::Rule;
  const auto [known, is_new] = answers_.try_emplace(&in_partition);
  if (!is_new) {
    return known->second;
  }
  if (in_partition.has_unmodelled_limit && (!in_partition.refusal || in_partition.refusal.rule == size)) {
    return known->second = {WaitReason::limit};
  }
  site::Reason cause = why_not(site_, in_partition, start_, jobs.are_whole_jobs);
  // Slurm counts down the minutes of running jobs only once in a PriorityCalcPeriod, at times that it does not record.
  if (!cause && site_.is_slurms() && in_partition.has_limits()) {
    cause = limit_on(site_, in_partition, now_ - site_.rules().priority.calc_period, jobs.are_whole_jobs);
    cause = cause.rule == running_limit ? cause : site::Reason();
  }
  note_limit(cause);
  if (!cause || cause.rule > room) {
    note_coming_reservations(in_partition);
  }
  // A job of a reservation that has begun may use no other nodes.
  if (cause.rule == room || cause.rule == ports || (cause.rule == own_reservation && cause.reservation->from <= now_)) {
    return known->second = {WaitReason::resources};
  }
  if (cause) {
    return known->second = {cause.rule < room ? WaitReason::limit : WaitReason::outage, cause};
  }
  return known->second = {is_allocator_down() ? WaitReason::outage : WaitReason::unexplained};
}

const Reasons::InPartition& Reasons::nearest(const WaitingClass& jobs) {
  constexpr std::array nearest_first{WaitReason::unexplained, WaitReason::outage, WaitReason::resources,
                                     WaitReason::limit};
  return *std::ranges::min_element(jobs.partitions, {}, [&](const InPartition& each) {
    return std::ranges::find(nearest_first, answer_for(jobs, each).reason);
  });
}

Waits::Why Reasons::common_why(const WaitingClass& jobs) {
  const InPartition& in_partition = nearest(jobs);
  const auto [reason, cause] = answer_for(jobs, in_partition);
  if (cause) {
    return {.reason = reason,
            .detail = to_text(cause, in_partition, site_),
            .names_a_reservation = cause.reservation != nullptr};
  }
  return {reason, reason == WaitReason::limit ? std::string(jobs.spec->reason.text())
                                              : (reason == WaitReason::outage ? "the allocator was down" : "")};
}

Contender Reasons::contender(const WaitingClass& jobs, const InPartition& in_partition, WaitId id) {
  const Wait& wait = jobs.waits.at(id);
  return {queue_.rank_of(in_partition, id, wait), &jobs, &in_partition, &wait};
}

const std::vector<Contender>& Reasons::blocked() {
  if (!blocked_) {
    blocked_.emplace();
    for (const auto& [oldest, jobs] : queue_.waiting()) {
      for (const InPartition& each : jobs->partitions) {
        if (const WaitReason reason = answer_for(*jobs, each).reason;
            reason == WaitReason::resources || reason == WaitReason::outage) {
          blocked_->push_back(contender(*jobs, each, oldest));
        }
      }
    }
    std::ranges::stable_sort(*blocked_, std::less(), &Contender::rank);
    if (const site::PrioritySettings& settings = site_.rules().priority; site_.is_slurms()) {
      holds_until(settings.tick_at(now_) + settings.calc_period);
    }
  }
  return *blocked_;
}

// Where the scheduler's order is unknown, an older job was ahead only if it did start first.
bool Reasons::may_be_kept_for(const Wait& ahead, const Wait& wait) {
  const Policy& policy = queue_.policy();
  if (site_.is_slurms() || policy.goes_by_priority || ahead.job->spec->declared.pod_terms().has_first_claim) {
    return !policy.goes_by_priority;
  }
  if (queue_.record().is_observed) {
    return ahead.span != nullptr && ahead.period.to <= wait.period.to;
  }
  holds_until(ahead.period.from + policy.offers.reserve_after);
  return policy.offers.chunk.mode == Chunk::Mode::task && ahead.period.from + policy.offers.reserve_after <= now_;
}

// By the time limits of what runs. A job that ends before then could be backfilled.
bool Reasons::could_start_by(const InPartition& ahead, Duration within) {
  const auto [known, is_new] = could_start_.try_emplace({&ahead, within.count()});
  if (!is_new) {
    return known->second;
  }
  for (const auto& [reservation, nodes] : site_.reservations()) {
    holds_until(reservation->from <= now_ + ahead.request.time_limit ? reservation->to - within : never);
  }
  const NodeSet usable = usable_nodes(site_, ahead, start_) | usable_nodes(site_, ahead, now_ + within);
  known->second = site_.fits(ahead, usable, now_ + within);
  for (auto run = site_.runs().begin(); !known->second && run != site_.runs().end(); ++run) {
    holds_until((*run)->planned_end - within);
  }
  return known->second;
}

const Wait* Reasons::job_ahead_of(const Contender& own, bool counts_near_ties) {
  const InPartition& jobs = *own.in_partition;
  NodeSet open = usable_nodes(site_, jobs, start_) & jobs.large_nodes;
  for (const Contender& ahead : blocked()) {
    const bool goes_first = ahead.rank < own.rank;
    if (!goes_first && !counts_near_ties) {
      break;
    }
    if (ahead.wait != own.wait && ahead.in_partition->large_nodes.meets(open) &&
        may_be_kept_for(*ahead.wait, *own.wait) &&
        (!site_.rules().backfill.is_on || could_start_by(*ahead.in_partition, jobs.request.time_limit)) &&
        (goes_first || !surely_outranks(own, ahead, site_, now_))) {
      open -= ahead.in_partition->large_nodes;
      if (!site_.fits(jobs, open)) {
        return ahead.wait;
      }
    }
  }
  return nullptr;
}

// The room must have been kept from it in each partition in which it fits.
const Wait* Reasons::job_ahead(const WaitingClass& jobs, WaitId id, bool counts_near_ties) {
  const Wait* ahead = nullptr;
  for (const InPartition& each : jobs.partitions) {
    if (answer_for(jobs, each).reason == WaitReason::unexplained) {
      ahead = job_ahead_of(contender(jobs, each, id), counts_near_ties);
      if (ahead == nullptr) {
        break;
      }
    }
  }
  return ahead;
}

}  // namespace audit
}  // namespace fairledger
