// The part of Reasons that says for whom the room was kept.
#include "allocator/site/filters.h"
#include "replay/waits/reasons.h"

namespace fairledger::audit {

Contender Reasons::contender(const WaitingClass& jobs, const InPartition& in_partition, WaitId id) {
  const Wait& wait = jobs.waits.at(id);
  site_.update_order(now_);
  return {site_.rank_of(in_partition, wait.period.from, static_cast<std::uint64_t>(id), now_), &jobs, &in_partition,
          &wait};
}

void Reasons::unlist(const WaitingClass& jobs) {
  for (const InPartition& each : jobs.partitions) {
    if (const std::optional<site::Rank> rank = std::exchange(each.known.blocked_at, std::nullopt)) {
      blocked_.erase({*rank, &jobs, &each});
    }
  }
  unlisted_.insert(&jobs);
}

// The oldest job of each class, in each partition in which it lacks room.
const Reasons::Blocked& Reasons::blocked() {
  const auto list = [&](const WaitingClass& jobs, const InPartition& in_partition) {
    in_partition.known.blocked_at =
        blocked_.insert(contender(jobs, in_partition, jobs.waits.begin()->first)).first->rank;
  };
  if (!blocked_.empty() && site_.update_order(now_) != order_version_) {
    for (const Contender& each : std::exchange(blocked_, {})) {
      list(*each.jobs, *each.in_partition);
    }
  }
  for (; !unlisted_.empty(); unlisted_.clear()) {
    for (const WaitingClass* jobs : unlisted_) {
      for (const InPartition& each : jobs->partitions) {
        if (const WaitReason reason = answer_for(*jobs, each).reason;
            reason == WaitReason::resources || reason == WaitReason::outage) {
          list(*jobs, each);
        }
      }
    }
  }
  if (const site::PrioritySettings& settings = site_.rules().priority; !blocked_.empty() && site_.is_slurms()) {
    order_version_ = site_.update_order(now_);
    holds_until(settings.tick_at(now_) + settings.calc_period);
  }
  return blocked_;
}

// Where the scheduler's order is unknown, an older job was ahead only if it did start first.
bool Reasons::may_be_kept_for(const Wait& ahead, const Wait& wait) {
  if (site_.is_slurms() || policy_.goes_by_priority || ahead.job->spec->declared.pod_terms().has_first_claim) {
    return !policy_.goes_by_priority;
  }
  if (record_.is_observed) {
    return ahead.span != nullptr && ahead.period.to <= wait.period.to;
  }
  holds_until(ahead.period.from + policy_.offers.reserve_after);
  return policy_.offers.chunk.mode == Chunk::Mode::task && ahead.period.from + policy_.offers.reserve_after <= now_;
}

// By the time limits of what runs. A job that ends before then could be backfilled.
bool Reasons::could_start_by(const Contender& ahead, Duration within) {
  const InPartition& jobs = *ahead.in_partition;
  const Instant by = now_ + within;
  const NodeSet& usable_now = usable_nodes(*ahead.jobs, jobs);
  if (jobs.shape.nodes > 0 && !site_.has_unplaced_runs() && !jobs.job.pod_terms().constraints.has_ports()) {
    const auto first_room_on = [&](const NodeSet& nodes) {
      return rooms_.first_room(rooms_.watch(*ahead.jobs, jobs, nodes));
    };
    const Instant on_usable = first_room_on(usable_now);
    if (on_usable <= by) {
      return true;
    }
    if (const Instant on_any = site_.reservations().empty() ? on_usable : first_room_on(jobs.nodes); on_any > by) {
      holds_until(on_any - within);
      return false;
    }
  }
  const auto [known, is_new] = could_start_.try_emplace({&jobs, within.count()});
  if (!is_new) {
    return known->second;
  }
  for (const auto& [reservation, nodes] : site_.reservations()) {
    holds_until(reservation->from <= now_ + jobs.request.time_limit ? reservation->to - within : never);
  }
  known->second = site_.fits(jobs, usable_now | site::usable_nodes(site_, jobs, by), by);
  if (!known->second) {
    holds_until(site_.next_end_after(by) - within);
  }
  return known->second;
}

const Wait* Reasons::job_ahead_of(const Contender& own, bool counts_near_ties) {
  const InPartition& jobs = *own.in_partition;
  NodeSet open = usable_nodes(*own.jobs, jobs) & jobs.large_nodes;
  for (const Contender& ahead : blocked_) {
    const bool goes_first = ahead.rank < own.rank;
    if (!goes_first && !counts_near_ties) {
      break;
    }
    if (ahead.wait != own.wait && ahead.in_partition->large_nodes.meets(open) &&
        may_be_kept_for(*ahead.wait, *own.wait) &&
        (!site_.rules().backfill.is_on || could_start_by(ahead, jobs.request.time_limit)) &&
        (goes_first || !surely_outranks(own, ahead))) {
      open -= ahead.in_partition->large_nodes;
      if (open.empty() || !site_.fits(jobs, open)) {
        return ahead.wait;
      }
    }
  }
  return nullptr;
}

// The room must have been kept from it in each partition in which it fits.
const Wait* Reasons::job_ahead(const WaitingClass& jobs, WaitId id, bool counts_near_ties) {
  if (!is_any_blocked()) {
    return nullptr;
  }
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

}  // namespace fairledger::audit
