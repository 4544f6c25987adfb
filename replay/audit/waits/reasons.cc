#include "replay/audit/waits/reasons.h"

#include <algorithm>
#include <numeric>

#include "allocator/queue/slurm/values.h"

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
namespace {

// A reservation that recurs has a number after its name.
std::string_view own_name(const slurm::Reservation& reservation) {
  return reservation.name.text().substr(0, reservation.name.text().find('#'));
}

}  // namespace

void Reasons::holds_until(Instant time) { until_ = time > queue_.now() ? std::min(until_, time) : until_; }

bool Reasons::is_allocator_down() {
  bool is_down = false;
  for (const Period& downtime : queue_.record().downtimes) {
    is_down |= downtime.contains(queue_.now());
    holds_until(downtime.from);
    holds_until(downtime.to);
  }
  return is_down;
}

NodeSet Reasons::usable_nodes(const LikeJobs& likes) {
  NodeSet usable = likes.need.nodes - queue_.nodes().draining();
  const std::string_view own = likes.sample->declared.reservation.text();
  const Duration time_limit = likes.standing.request.time_limit;
  for (const auto& [reservation, nodes] : queue_.reservations()) {
    if (!own.empty() && own == own_name(*reservation)) {
      return reservation->from <= queue_.now() ? (likes.need.nodes - queue_.nodes().draining()) & nodes
                                               : queue_.nodes().none();
    }
    if (queue_.now() + time_limit >= reservation->from) {
      usable -= nodes;
    } else {
      holds_until(reservation->from - time_limit);
    }
  }
  return usable;
}

const slurm::AppliedLimit* Reasons::limit_on(const LikeJobs& likes) {
  const auto& [terms, request] = std::tie(*likes.standing.terms, likes.standing.request);
  const slurm::AppliedLimit* passed =
      slurm::Limits::first_passed(terms, request, likes.sample->part == RecordedJob::Part::job, queue_.now());
  if (passed != nullptr && passed->limit->measure == slurm::Limit::Measure::minutes_left) {
    holds_until(slurm::rounded_down(queue_.now(), std::chrono::minutes(1)) + std::chrono::minutes(1));
  }
  // A node counts once, so a job that fits on those that are counted passes no limit on nodes.
  for (auto applied = terms.on_running_work.begin(); passed == nullptr && applied != terms.on_running_work.end();
       ++applied) {
    const slurm::Limit& limit = *applied->limit;
    if (limit.kind == nodes_kind() && limit.measure == slurm::Limit::Measure::held &&
        Amount::units(std::ssize(applied->counter->nodes)) + request.total[nodes_kind()] > limit.bound) {
      std::vector<AgentId> counted;
      std::ranges::for_each(applied->counter->nodes, [&](const auto& node) { counted.push_back(node.first); });
      passed = queue_.nodes().fits(likes.need, queue_.nodes().named(counted)) ? nullptr : &*applied;
    }
  }
  return passed;
}

WaitReason Reasons::common_reason(const LikeJobs& likes) {
  const auto find_reason = [&] {
    if (!likes.refusal.empty() || limit_on(likes) != nullptr) {
      return WaitReason::limit;
    }
    if (!queue_.nodes().fits(likes.need)) {
      return WaitReason::resources;
    }
    if (queue_.has_outages()) {
      if (const NodeSet usable = usable_nodes(likes); !queue_.nodes().fits(likes.need, usable)) {
        // A job of a reservation that has begun may use no other nodes.
        return likes.standing.has_reservation && !usable.empty() ? WaitReason::resources : WaitReason::outage;
      }
    }
    return is_allocator_down() ? WaitReason::outage : WaitReason::unexplained;
  };
  const auto found = known_.find(&likes);
  return found != known_.end() ? found->second : known_.emplace(&likes, find_reason()).first->second;
}

std::string Reasons::detail_of(const LikeJobs& likes) {
  const WaitReason reason = common_reason(likes);
  if (reason == WaitReason::limit) {
    return likes.refusal.empty() ? queue_.rules().text_of(*limit_on(likes)) : likes.refusal;
  }
  if (reason != WaitReason::outage) {
    return "";
  }
  const NodeSet usable = usable_nodes(likes);
  if (queue_.nodes().fits(likes.need, usable)) {
    return "the allocator was down";
  }
  const NodeSet drained = likes.need.nodes & queue_.nodes().draining();
  const bool fits_on_reserved = queue_.nodes().fits(likes.need, likes.need.nodes - drained);
  for (const auto& [reservation, nodes] : queue_.reservations()) {
    if (fits_on_reserved && nodes.meets(likes.need.nodes - usable)) {
      return fmt::format("reservation {}", own_name(*reservation));
    }
  }
  std::vector<std::string> names;
  drained.for_each([&](NodeIndex node) { names.emplace_back(queue_.nodes().id_of(node).text()); });
  return fmt::format("{} down or drained", slurm::compress_hosts(names));
}

const std::vector<Reasons::Blocked>& Reasons::blocked() {
  if (!blocked_) {
    blocked_.emplace();
    for (const auto& [oldest, likes] : queue_.waiting()) {
      if (const WaitReason reason = common_reason(*likes);
          reason == WaitReason::resources || reason == WaitReason::outage) {
        blocked_->push_back({queue_.rank_of(*likes, oldest), likes});
      }
    }
    std::ranges::sort(*blocked_, std::less(), &Blocked::rank);
    if (const slurm::PrioritySettings& settings = queue_.rules().rules().priority; queue_.rules().knows_order()) {
      holds_until(settings.tick_at(queue_.now()) + settings.calc_period);
    }
  }
  return *blocked_;
}

// Where the scheduler's order is unknown, an older job was ahead only if it did start first.
bool Reasons::may_be_kept_for(const LikeJobs& ahead, const RecordedJob& job) {
  const RecordedJob& first = queue_.record().jobs[*ahead.jobs.begin()];
  if (queue_.rules().knows_order()) {
    return true;
  }
  if (queue_.rules().policy().goes_by_priority) {
    return false;
  }
  if (first.declared.pod_terms().has_first_claim) {
    return true;
  }
  if (queue_.record().is_observed) {
    return first.did_start && first.wait.to <= job.wait.to;
  }
  const OfferPolicy& rules = queue_.rules().policy().offers;
  holds_until(first.wait.from + rules.reserve_after);
  return rules.chunk.mode == Chunk::Mode::task && first.wait.from + rules.reserve_after <= queue_.now();
}

// By the time limits of what runs. A job that ends before then could be backfilled.
bool Reasons::could_start_by(const LikeJobs& ahead, Duration within) {
  const auto [known, is_new] = could_start_.try_emplace({&ahead, within.count()});
  if (!is_new) {
    return known->second;
  }
  const Instant time = queue_.now() + within;
  NodeSet nodes = ahead.need.nodes - queue_.nodes().draining();
  for (const auto& [reservation, reserved] : queue_.reservations()) {
    if (reservation->to > time && queue_.now() + ahead.standing.request.time_limit >= reservation->from) {
      nodes -= reserved;
      holds_until(reservation->to - within);
    }
  }
  known->second = queue_.nodes().fits(ahead.need, nodes, time);
  for (auto run = queue_.nodes().runs().begin(); !known->second && run != queue_.nodes().runs().end(); ++run) {
    holds_until(run->second.planned_end - within);
  }
  return known->second;
}

std::optional<JobIndex> Reasons::job_ahead(const LikeJobs& likes, JobIndex job, bool counts_near_ties) {
  const bool backfills = queue_.rules().rules().backfill.is_on;
  const Rank own = queue_.rank_of(likes, job);
  NodeSet open = usable_nodes(likes);
  for (const auto& [rank, ahead] : blocked()) {
    if (!(rank < own) && !counts_near_ties) {
      break;
    }
    if (ahead->need.nodes.meets(open) && may_be_kept_for(*ahead, queue_.record().jobs[job]) &&
        (!backfills || could_start_by(*ahead, likes.standing.request.time_limit)) &&
        (rank < own || !queue_.is_surely_ahead(job, rank.job))) {
      open -= ahead->need.nodes;
      if (!queue_.nodes().fits(likes.need, open)) {
        return rank.job;
      }
    }
  }
  return std::nullopt;
}

}  // namespace audit
}  // namespace fairledger
