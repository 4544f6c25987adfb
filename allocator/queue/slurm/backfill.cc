#include "allocator/queue/slurm/passes.h"

#include <deque>
#include "allocator/queue/slurm/forecast.h"
#include "allocator/queue/slurm/node_plan.h"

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
        plan_(in_steps(now_), in_steps(now_ + settings_.window), site_.nodes().present()) {}

  void run() {
    WaitingJobs& waiting = starter_.waiting;
    for (auto& [key, jobs] : waiting.classes()) {
      if (jobs.listed && has_room(jobs, jobs.nodes)) {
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
  struct Plan {
    Instant from = never;
    const internal::Job* job = nullptr;
  };

  Instant end_from(const ClassQueue& jobs, Instant start) const { return start + jobs.request.time_limit; }

  // Those that they may use if they start then.
  const NodeSet& usable_from(const ClassQueue& jobs, Instant start) {
    if (usable_.jobs != &jobs || start < usable_.from || start >= usable_.to) {
      usable_ = {&jobs, start, site_.next_reservation_edge(start, jobs.request.time_limit),
                 starter_.usable_nodes(jobs, start)};
    }
    return usable_.nodes;
  }

  NodeSet unplanned_now(const ClassQueue& jobs) {
    return plan_.unplanned(usable_from(jobs, now_), now_, end_from(jobs, now_));
  }

  bool has_room(const ClassQueue& jobs, const NodeSet& nodes) const {
    return site_.fits(jobs, nodes) || starter_.preemptible.could_make_room(jobs, nodes);
  }

  // Room only shrinks in a pass, so once this is false for all classes, further plans would decide nothing.
  bool could_start(const ClassQueue& jobs) {
    return has_room(jobs, jobs.nodes) && jobs.oldest().recipient->wants_offers && has_room(jobs, unplanned_now(jobs)) &&
           !site::limit_on(site_, jobs, now_, /*is_new_job=*/jobs.start_whole());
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

  // A plan is made only once it could decide something: it can only take room from the jobs below it. All that are owed
  // are made before anything starts, so each sees the site as it would have at its turn.
  bool may_start_after_plans(const ClassQueue& jobs) {
    const auto may_start = [&] {
      return jobs.job.pod != nullptr || (has_room(jobs, jobs.nodes) && has_room(jobs, unplanned_now(jobs)));
    };
    while (may_start()) {
      if (unplanned_.empty()) {
        return true;
      }
      for (bool bears_on_them = false; !bears_on_them && !unplanned_.empty(); make_next_plan()) {
        bears_on_them = unplanned_.front().jobs->nodes.meets(jobs.nodes);
      }
    }
    return false;
  }

  void make_next_plan() {
    plan_for(unplanned_.front());
    unplanned_.pop_front();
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
        may_start_after_plans(jobs)
            ? groups_.try_to_start(turn, std::bind_front(&Backfill::unplanned_now, this), Stage::backfill)
            : Starter::Attempt();
    if (!attempt.selection.empty()) {
      if (starter_.grants.are_offers()) {
        note_offers(attempt.selection);
      }
      usable_.jobs = nullptr;  // a pod may have taken ports

      return !attempt.has_preempted && !is_at(++started_, settings_.most_started);
    }
    if (!attempt.limit) {
      if (!jobs.terms->may_preempt) {
        done_.insert(&jobs);
      }
      unplanned_.push_back(turn);
      if (starter_.is_traced()) {
        make_next_plan();
      }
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
        planned_.push_back({OfferId(offer), first->second.job->declared.job, first->second.from});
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
  std::optional<Forecast> earliest_start(ClassQueue& jobs) {
    for (Instant from = now_; from <= now_ + settings_.window;) {
      const NodeSet& usable = usable_from(jobs, from);
      const Instant release =
          std::min(plan_.release(usable, from, end_from(jobs, from)), reservation_release(jobs, from));
      std::optional<Forecast> forecast = jobs.forecasts.start_on(
          starter_.books.cluster, site_, jobs, plan_.unplanned(usable, from, end_from(jobs, from)), now_, release);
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
    ClassQueue& jobs = *turn.jobs;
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
    if (starter_.grants.are_offers()) {
      forecast->nodes.for_each([&](NodeIndex node) {
        Plan& first = first_plans_[node];
        first = from < first.from ? Plan{from, turn.job} : first;
      });
    }
    starter_.trace(turn, {.stage = Stage::backfill, .verdict = Verdict::reserved, .reserved_for = forecast->start});
  }

  Starter& starter_;
  PodGroups& groups_;
  site::State& site_;
  const site::BackfillSettings& settings_;
  Instant now_;
  std::vector<PlannedStart>& planned_;
  NodePlan plan_;
  struct {
    const ClassQueue* jobs = nullptr;
    Instant from;
    Instant to;
    NodeSet nodes;
  } usable_;  // as last asked for

  absl::flat_hash_map<NodeIndex, Plan> first_plans_;
  std::deque<Turn> unplanned_;  // the jobs that are owed a plan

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
