#include "allocator/queue/slurm/backfill.h"

#include "allocator/queue/slurm/node_plan.h"
#include "allocator/queue/slurm/preemption.h"

namespace fairledger::slurm {
namespace {

class Backfill {
 public:
  Backfill(Starter& starter, const OfferId& last_offer, std::vector<PlannedStart>& planned)
      : starter_(starter),
        nodes_(starter.indexes().nodes),
        settings_(starter.indexes().rules.backfill),
        now_(starter.now()),
        last_offer_(last_offer),
        planned_(planned),
        plan_(nodes_, rounded_down(now_, settings_.resolution),
              rounded_down(now_ + settings_.window, settings_.resolution)) {}

  void run() {
    WaitingJobs& waiting = starter_.indexes().waiting;
    for (auto& [key, likes] : waiting.classes()) {
      if (likes.listed && could_start(likes)) {
        hopeful_.push_back(&likes);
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
  Instant end_from(const JobClass& likes, Instant start) const { return start + likes.request.time_limit; }

  NodeSet unplanned_now(const JobClass& likes) const {
    return plan_.unplanned(starter_.usable_nodes(likes, now_), now_, end_from(likes, now_));
  }

  // Room only shrinks in a pass, so once this is false for all classes, further plans would decide nothing.
  bool could_start(const JobClass& likes) const {
    const internal::Job& first = *likes.jobs.begin()->second;
    const bool could_preempt = may_preempt(starter_.indexes().rules, *likes.terms);
    if (!first.recipient->wants_offers || (!could_preempt && !starter_.fits_now(likes, likes.partition->nodes))) {
      return false;
    }
    const bool is_barred =
        Limits::first_passed(*likes.terms, likes.request, /*is_new_job=*/likes.starts_whole, now_) != nullptr;
    return !is_barred && (could_preempt || starter_.fits_now(likes, unplanned_now(likes)));
  }

  bool any_could_start() {
    while (!hopeful_.empty() && (done_.contains(hopeful_.back()) || !could_start(*hopeful_.back()))) {
      hopeful_.pop_back();
    }
    return !hopeful_.empty();
  }

  static bool is_at(std::int64_t count, std::int64_t most) { return most > 0 && count >= most; }

  // Returns whether the pass goes on.
  bool consider(const Turn& turn, Walk& walk) {
    const JobClass& likes = *turn.likes;
    const Nodes::Reserved* const own = starter_.reservation_of(likes, now_);
    std::int64_t& of_user = tested_of_user_[turn.job->user];
    std::int64_t& of_partition = tested_of_partition_[likes.partition];
    if (!likes.refusal.empty() || !turn.job->recipient->wants_offers ||
        (own != nullptr && own->reservation->from > now_) || is_at(of_user, settings_.most_of_user) ||
        is_at(of_partition, settings_.most_of_partition)) {
      done_.insert(&likes);
      return true;
    }
    if (!Starter::is_ready(*turn.job) || starter_.limit_on(turn) != nullptr) {
      if (Starter::is_ready(*turn.job) && likes.starts_whole) {
        done_.insert(&likes);
      } else {
        walk.go_on_with(turn);
      }
      return true;
    }
    ++tested_;
    ++of_user;
    ++of_partition;
    walk.go_on_with(turn);
    const auto usable_by = [&](const JobClass& some) { return unplanned_now(some); };
    const Starter::Attempt attempt = starter_.is_in_a_group(turn)
                                         ? starter_.try_to_start_group(turn, usable_by, Stage::backfill)
                                         : starter_.try_to_start(turn, usable_by(likes), Stage::backfill);
    if (!attempt.selection.empty()) {
      note_offers(attempt.selection);
      return !attempt.has_preempted && !is_at(++started_, settings_.most_started);
    }
    if (attempt.limit == nullptr) {
      if (!may_preempt(starter_.indexes().rules, *likes.terms)) {
        done_.insert(&likes);
      }
      plan_for(turn);
    }
    return !attempt.has_preempted;
  }

  void note_offers(const Selection& selection) {
    std::uint64_t offer = number(last_offer_) - selection.size();
    for (const NodeShare& part : selection) {
      ++offer;
      if (const auto first = first_plans_.find(part.node); first != first_plans_.end()) {
        planned_.push_back({OfferId(offer), first->second.second->declared.job, first->second.first});
      }
    }
  }

  // The first end of a reservation from `time` on, if one is in the job's way.
  Instant reservation_release(const JobClass& likes, Instant time) const {
    Instant first = never;
    bool is_in_the_way = false;
    for (const auto& [reservation, nodes] : nodes_.reservations()) {
      if (reservation->from >= end_from(likes, time)) {
        break;
      }
      is_in_the_way |= reservation->to > time;
      first = reservation->to > time ? std::min(first, reservation->to) : first;
    }
    const Instant step_after =
        is_in_the_way ? rounded_down(first - Duration(1), settings_.resolution) + settings_.resolution : never;
    return step_after < plan_.end() ? step_after : never;
  }

  // It tries now, and then each time at which a plan or a reservation frees some of its nodes.
  std::optional<Forecast> earliest_start(const JobClass& likes) {
    for (Instant from = now_; from <= now_ + settings_.window;) {
      auto [usable, release] = plan_.outlook(starter_.usable_nodes(likes, from), from, end_from(likes, from));
      release = std::min(release, reservation_release(likes, from));
      std::optional<Forecast> forecast = forecast_start(nodes_, likes, usable, now_, release);
      if (!forecast) {
        from = release;
        continue;
      }
      forecast->start = std::max(forecast->start, from);
      if (forecast->start == from ||
          !plan_.overlaps(forecast->nodes, in_steps(forecast->start), in_steps(end_from(likes, forecast->start)))) {
        return forecast->start <= now_ + settings_.window ? forecast : std::nullopt;
      }
      from = forecast->start;
    }
    return std::nullopt;
  }

  Instant in_steps(Instant time) const { return rounded_down(time, settings_.resolution); }

  void plan_for(const Turn& turn) {
    const JobClass& likes = *turn.likes;
    std::int64_t& plans = plans_of_partition_[likes.partition];
    const bool gets_none = !starter_.may_close_nodes(turn) || likes.terms->qos->flags.contains("noreserve") ||
                           is_at(plans, settings_.most_plans_of_partition);
    const bool would_fit = starter_.is_traced() && starter_.fits_now(likes, starter_.usable_nodes(likes, now_));
    const std::optional<Forecast> forecast = gets_none ? std::nullopt : earliest_start(likes);
    if (!forecast) {
      starter_.trace(turn, {.stage = Stage::backfill, .verdict = would_fit ? Verdict::would_delay : Verdict::no_room});
      return;
    }
    ++plans;
    const Instant from = in_steps(forecast->start);
    plan_.add(forecast->nodes, from, std::max(in_steps(end_from(likes, forecast->start)), from + settings_.resolution));
    forecast->nodes.for_each([&](NodeIndex node) {
      auto& first = first_plans_.try_emplace(node, never, nullptr).first->second;
      first = from < first.first ? std::pair(from, turn.job) : first;
    });
    starter_.trace(turn, {.stage = Stage::backfill, .verdict = Verdict::reserved, .reserved_for = forecast->start});
  }

  Starter& starter_;
  Nodes& nodes_;
  const BackfillSettings& settings_;
  Instant now_;
  const OfferId& last_offer_;
  std::vector<PlannedStart>& planned_;
  NodePlan plan_;
  absl::flat_hash_map<NodeIndex, std::pair<Instant, internal::Job*>> first_plans_;
  std::vector<const JobClass*> hopeful_;
  absl::flat_hash_set<const JobClass*> done_;  // none of their jobs can start any more
  std::int64_t tested_ = 0;
  std::int64_t started_ = 0;
  absl::flat_hash_map<UserId, std::int64_t> tested_of_user_;
  absl::flat_hash_map<const PartitionQueue*, std::int64_t> tested_of_partition_;
  absl::flat_hash_map<const PartitionQueue*, std::int64_t> plans_of_partition_;
};

}  // namespace

void backfill(Starter& starter, const OfferId& last_offer, std::vector<PlannedStart>& planned) {
  Backfill(starter, last_offer, planned).run();
}

}  // namespace fairledger::slurm
