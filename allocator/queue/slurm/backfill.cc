#include "allocator/queue/slurm/passes.h"

#include "allocator/queue/slurm/node_plan.h"
#include "allocator/queue/slurm/preemption.h"

namespace fairledger::slurm {
namespace {

class Backfill {
 public:
  Backfill(Starter& starter, PodGroups& groups, std::vector<PlannedStart>& planned)
      : starter_(starter),
        groups_(groups),
        site_(starter.site),
        settings_(site_.rules().backfill),
        now_(starter.books.now),
        planned_(planned),
        plan_(in_steps(now_), in_steps(now_ + settings_.window)) {}

  void run() {
    WaitingJobs& waiting = starter_.waiting;
    for (auto& [key, jobs] : waiting.classes()) {
      if (jobs.listed && could_start(jobs)) {
        hopeful_.push_back(&jobs);
      }
    }
    Walk walk(waiting, starter_.is_traced());
    while (tested_ < settings_.most_tested && (starter_.is_traced() || any_could_start())) {
      const std::optional<Turn> turn = walk.next();
      if (!turn || !consider(*turn, walk)) {
        return;
      }
    }
  }

 private:
  Instant end_from(const ClassQueue& jobs, Instant start) const { return start + jobs.request.time_limit; }

  NodeSet unplanned_now(const ClassQueue& jobs) const {
    return plan_.unplanned(starter_.usable_nodes(jobs, now_), now_, end_from(jobs, now_));
  }

  // Room only shrinks in a pass, so once this is false for all classes, further plans would decide nothing.
  bool could_start(const ClassQueue& jobs) const {
    const internal::Job& first = jobs.oldest();
    const bool could_preempt = may_preempt(site_.rules(), *jobs.terms);
    if (!first.recipient->wants_offers || (!could_preempt && !site_.fits(jobs, jobs.nodes))) {
      return false;
    }
    const bool is_barred =
        site::limit_on(site_, jobs, now_, /*is_new_job=*/jobs.start_whole()).rule != site::Rule::none;
    return !is_barred && (could_preempt || site_.fits(jobs, unplanned_now(jobs)));
  }

  bool any_could_start() {
    while (!hopeful_.empty() && (done_.contains(hopeful_.back()) || !could_start(*hopeful_.back()))) {
      hopeful_.pop_back();
    }
    return !hopeful_.empty();
  }

  static bool is_at(std::int64_t count, std::int64_t most) { return most > 0 && count >= most; }

  bool has_all_its_plans(const ClassQueue& jobs) const {
    const auto plans = plans_of_array_.find(&jobs);
    return plans != plans_of_array_.end() &&
           plans->second >= std::min(settings_.most_plans_of_array, site_.room_in_array(jobs.job.options));
  }

  // Returns whether the pass goes on.
  bool consider(const Turn& turn, Walk& walk) {
    const ClassQueue& jobs = *turn.jobs;
    const site::State::Reserved* const own = site_.reservation_of(jobs, now_);
    std::int64_t& of_user = tested_of_user_[turn.job->user];
    std::int64_t& of_partition = tested_of_partition_[jobs.partition_queue];
    if (jobs.refusal || !turn.job->recipient->wants_offers ||
        (own != nullptr && own->reservation->from > now_ && !own->reservation->is_flexible) ||
        has_all_its_plans(jobs) || is_at(of_user, settings_.most_of_user) ||
        is_at(of_partition, settings_.most_of_partition)) {
      done_.insert(&jobs);
      return true;
    }
    if (!Starter::is_ready(turn) || starter_.limit_on(turn)) {
      if (Starter::is_ready(turn) && jobs.start_whole()) {
        done_.insert(&jobs);
      } else {
        walk.go_on_with(turn);
      }
      return true;
    }
    // To Slurm the waiting jobs of an array are one record.
    tested_ += jobs.job.options.array.empty() || plans_of_array_.try_emplace(&jobs).second ? 1 : 0;
    ++of_user;
    ++of_partition;
    walk.go_on_with(turn);
    const Starter::Attempt attempt =
        groups_.try_to_start(turn, std::bind_front(&Backfill::unplanned_now, this), Stage::backfill);
    if (!attempt.selection.empty()) {
      note_offers(attempt.selection);
      return !attempt.has_preempted && !is_at(++started_, settings_.most_started);
    }
    if (!attempt.limit) {
      if (!may_preempt(site_.rules(), *jobs.terms)) {
        done_.insert(&jobs);
      }
      plan_for(turn);
      if (!jobs.job.options.array.empty()) {
        ++plans_of_array_[&jobs];
      }
    }
    return !attempt.has_preempted;
  }

  void note_offers(const Selection& selection) {
    std::uint64_t offer = number(starter_.books.last_offer) - selection.size();
    for (const NodeShare& part : selection) {
      ++offer;
      if (const auto first = first_plans_.find(part.node); first != first_plans_.end()) {
        planned_.push_back({OfferId(offer), first->second.second->declared.job, first->second.first});
      }
    }
  }

  // The first end of a reservation from `time` on, if one is in the job's way.
  Instant reservation_release(const ClassQueue& jobs, Instant time) const {
    Instant first = never;
    bool is_in_the_way = false;
    for (const auto& [reservation, nodes] : site_.reservations()) {
      if (reservation->from >= end_from(jobs, time)) {
        break;
      }
      is_in_the_way |= reservation->to > time;
      first = reservation->to > time ? std::min(first, reservation->to) : first;
    }
    const Instant step_after = is_in_the_way ? in_steps(first - Duration(1)) + settings_.resolution : never;
    return step_after < plan_.end() ? step_after : never;
  }

  // It tries now, and then each time at which a plan or a reservation frees some of its nodes.
  std::optional<Forecast> earliest_start(const ClassQueue& jobs) {
    for (Instant from = now_; from <= now_ + settings_.window;) {
      auto [usable, release] = plan_.outlook(starter_.usable_nodes(jobs, from), from, end_from(jobs, from));
      release = std::min(release, reservation_release(jobs, from));
      std::optional<Forecast> forecast = forecast_start(starter_.books.cluster, site_, jobs, usable, now_, release);
      if (!forecast) {
        from = release;
        continue;
      }
      forecast->start = std::max(forecast->start, from);
      if (forecast->start == from ||
          !plan_.overlaps(forecast->nodes, in_steps(forecast->start), in_steps(end_from(jobs, forecast->start)))) {
        return forecast->start <= now_ + settings_.window ? forecast : std::nullopt;
      }
      from = forecast->start;
    }
    return std::nullopt;
  }

  Instant in_steps(Instant time) const { return site::rounded_down(time, settings_.resolution); }

  void plan_for(const Turn& turn) {
    const ClassQueue& jobs = *turn.jobs;
    std::int64_t& plans = plans_of_partition_[jobs.partition_queue];
    const bool gets_none = !groups_.may_close_nodes(turn) || jobs.terms->qos->gets_no_plan ||
                           is_at(plans, settings_.most_plans_of_partition);
    const bool would_fit = starter_.is_traced() && site_.fits(jobs, starter_.usable_nodes(jobs, now_));
    const std::optional<Forecast> forecast = gets_none ? std::nullopt : earliest_start(jobs);
    if (!forecast) {
      starter_.trace(turn, {.stage = Stage::backfill, .verdict = would_fit ? Verdict::would_delay : Verdict::no_room});
      return;
    }
    ++plans;
    const Instant from = in_steps(forecast->start);
    plan_.add(forecast->nodes, from, std::max(in_steps(end_from(jobs, forecast->start)), from + settings_.resolution));
    forecast->nodes.for_each([&](NodeIndex node) {
      auto& first = first_plans_.try_emplace(node, never, nullptr).first->second;
      first = from < first.first ? std::pair(from, turn.job) : first;
    });
    starter_.trace(turn, {.stage = Stage::backfill, .verdict = Verdict::reserved, .reserved_for = forecast->start});
  }

  Starter& starter_;
  PodGroups& groups_;
  site::State& site_;
  const site::BackfillSettings& settings_;
  Instant now_;
  std::vector<PlannedStart>& planned_;
  NodePlan plan_;
  absl::flat_hash_map<NodeIndex, std::pair<Instant, internal::Job*>> first_plans_;
  std::vector<const ClassQueue*> hopeful_;
  absl::flat_hash_set<const ClassQueue*> done_;  // none of their jobs can start any more
  std::int64_t tested_ = 0;
  std::int64_t started_ = 0;
  absl::flat_hash_map<UserId, std::int64_t> tested_of_user_;
  absl::flat_hash_map<const PartitionQueue*, std::int64_t> tested_of_partition_;
  absl::flat_hash_map<const PartitionQueue*, std::int64_t> plans_of_partition_;
  absl::flat_hash_map<const ClassQueue*, std::int64_t> plans_of_array_;
};

}  // namespace

void run_backfill(Starter& starter, PodGroups& groups, std::vector<PlannedStart>& planned) {
  Backfill(starter, groups, planned).run();
}

}  // namespace fairledger::slurm
