#include "allocator/queue/slurm/scheduler.h"

#include "allocator/queue/slurm/backfill.h"

namespace fairledger::slurm {
namespace {

// Goes down the order, and starts what fits. The first job of a partition that must wait for room closes the
// partition's nodes to all jobs below it.
class MainPass {
 public:
  explicit MainPass(Starter& starter)
      : starter_(starter),
        nodes_(starter.indexes().nodes),
        walk_(starter.indexes().waiting, starter.is_traced()),
        open_(nodes_.up()) {}

  // Returns whether it came to the end. After a preemption, jobs that were stepped over may be able to start.
  bool run() {
    while (const std::optional<Turn> turn = walk_.next()) {
      if (!Starter::is_ready(*turn->job)) {
        walk_.go_on_with(*turn);
      } else if (turn->job->recipient->wants_offers && !is_held_back(*turn) && try_to_start(*turn)) {
        return false;
      }
    }
    return true;
  }

 private:
  void trace(const Turn& turn, Verdict verdict, std::string limit = "") const {
    if (starter_.is_traced()) {
      starter_.trace(turn, {.stage = Stage::priority, .verdict = verdict, .limit = std::move(limit)});
    }
  }

  bool is_held_back(const Turn& turn) {
    const JobClass& likes = *turn.likes;
    if (!likes.refusal.empty()) {
      trace(turn, Verdict::limit, likes.refusal);
      return true;
    }
    if (const AppliedLimit* const limit = starter_.limit_on(turn)) {
      trace(turn, Verdict::limit, starter_.is_traced() ? limit->text() : "");
      if (!likes.starts_whole) {
        walk_.go_on_with(turn);
      }
      return true;
    }
    if (closed_.contains(likes.partition)) {
      trace(turn, Verdict::behind);
      return true;
    }
    return false;
  }

  void close_for(const Turn& turn) {
    const PartitionQueue& partition = *turn.likes->partition;
    if (!starter_.may_close_nodes(turn) || starter_.reservation_of(*turn.likes, starter_.now()) != nullptr) {
      return;
    }
    if (starter_.has_traits()) {
      open_ -= turn.likes->nodes & turn.likes->need->large_enough;
    } else {
      open_ -= partition.nodes;
      closed_.insert(&partition);
      walk_.leave(partition);
    }
  }

  // Returns whether it preempted.
  bool try_to_start(const Turn& turn) {
    const JobClass& likes = *turn.likes;
    const auto usable_by = [&](const JobClass& some) { return starter_.usable_nodes(some, starter_.now()) & open_; };
    const NodeSet usable = usable_by(likes);
    const Starter::Attempt attempt = starter_.is_in_a_group(turn)
                                         ? starter_.try_to_start_group(turn, usable_by, Stage::priority)
                                         : starter_.try_to_start(turn, usable, Stage::priority);
    if (attempt.has_preempted) {
      return true;
    }
    if (attempt.limit != nullptr) {
      trace(turn, Verdict::limit, starter_.is_traced() ? attempt.limit->text() : "");
      walk_.go_on_with(turn);
    } else if (!attempt.selection.empty() && (!Starter::is_ready(*turn.job) || starter_.limit_on(turn) != nullptr)) {
      walk_.go_on_with(turn);
    } else {
      wait_for_nodes(turn, usable);
    }
    return false;
  }

  // A job that lacks nodes only because some are out is stepped over, unless too few are left in all.
  void wait_for_nodes(const Turn& turn, const NodeSet& usable) {
    const JobClass& likes = *turn.likes;
    const auto fits_when_empty = [&](const NodeSet& nodes) {
      return suffices(likes.shape, nodes & likes.need->large_enough,
                      [&](NodeIndex node) -> const Resources& { return nodes_.agent(node).total; });
    };
    const bool is_busy = fits_when_empty(usable);
    if (starter_.is_traced()) {
      const bool is_out = !fits_when_empty(starter_.usable_nodes(likes, starter_.now()));
      trace(turn, is_busy ? Verdict::no_room : (is_out ? Verdict::outage : Verdict::behind));
    }
    if (is_busy || (likes.partition->nodes & open_).size() < std::max<TaskCount>(likes.shape.nodes, 1)) {
      close_for(turn);
    } else if (likes.shape.nodes > 1) {
      walk_.go_on_with(turn);
    }
  }

  Starter& starter_;
  Nodes& nodes_;
  Walk walk_;
  NodeSet open_;
  absl::flat_hash_set<const PartitionQueue*> closed_;
};

bool is_backfill_due(const Queue& queue, Instant now) {
  return queue.rules().backfill.is_on &&
         (now >= queue.last_backfill + queue.rules().backfill.interval || now < queue.last_backfill);
}

}  // namespace

void schedule(internal::Books& books, internal::Drafts& drafts, Cycle& cycle) {
  Queue& queue = *books.slurm;
  const bool backfills = is_backfill_due(queue, books.now);
  if (backfills) {
    queue.last_backfill = books.now;
  }
  if (!queue.indexes().waiting.any_can_start() && !drafts.is_traced()) {
    return;
  }
  queue.indexes().waiting.bring_up_to_date();
  Starter starter(books, drafts, cycle);
  starter.start_first_claims();
  while (!MainPass(starter).run()) {
  }
  if (backfills) {
    backfill(starter, books.last_offer, cycle.planned);
  }
}

Instant next_deadline(internal::Books& books) {
  Queue& queue = *books.slurm;
  const Rules& rules = queue.rules();
  if (!queue.indexes().waiting.any_can_start()) {
    return never;
  }
  const Instant last = books.last_cycle_time;
  Instant next = never;
  if (rules.backfill.is_on && last > queue.last_backfill) {
    next = queue.last_backfill + rules.backfill.interval;
  }
  // On an empty cluster, a new order lets no more jobs start.
  if (!books.tasks.empty()) {
    next = std::min(next, rules.priority.tick_at(last) + rules.priority.calc_period);
  }
  for (const auto& [reservation, nodes] : queue.indexes().nodes.reservations()) {
    if (reservation->from >= next) {
      break;
    }
    next = std::min(next, reservation->from > last ? reservation->from : reservation->to);
  }
  return next;
}

}  // namespace fairledger::slurm
