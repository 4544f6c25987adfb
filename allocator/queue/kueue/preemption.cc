#include "allocator/queue/kueue/preemption.h"

#include <algorithm>

namespace fairledger::kueue {
namespace {

// Kueue's preemption without fair sharing.
class PrioritySearch {
 public:
  explicit PrioritySearch(const Preemptor& preemptor)
      : preemptor_(preemptor), queue_(preemptor.queue), rules_(*queue_.queue) {}

  Victims run() {
    const Victims own = preemptor_.candidates_in(queue_);
    // Others' Workloads can be of no use to one that must borrow, and may not preempt for that.
    may_need_others_ =
        rules_.preempts_while_borrowing || std::ranges::all_of(preemptor_.charges, [&](const Charge& charge) {
          Amount freed;
          std::ranges::for_each(own, [&](const Workload* each) { freed += each->charges.of(charge.cell); });
          return queue_.accounts[charge.cell].usage - freed + charge.amount <= queue_.accounts[charge.cell].quota;
        });
    if (rules_.within_cohort != Preempts::never) {
      collect_in_cohorts();
    }
    if (candidates_.empty() && own.empty()) {
      return {};
    }
    const bool has_others = !candidates_.empty();
    const bool has_any_by_right = has_others && candidates_.front().is_by_right;
    std::ranges::for_each(own, [&](Workload* each) { candidates_.push_back({each}); });
    const bool is_below_nominal = std::ranges::all_of(preemptor_.lacking, [&](const Charge& charge) {
      return queue_.accounts[charge.cell].usage < queue_.accounts[charge.cell].quota;
    });
    if (!has_others || (!rules_.preempts_while_borrowing && !is_below_nominal)) {
      return attempt(/*may_borrow=*/true);
    }
    const bool borrows_first = rules_.preempts_while_borrowing || has_any_by_right;
    const Victims victims = attempt(borrows_first);
    return victims.empty() ? attempt(!borrows_first) : victims;
  }

 private:
  struct Candidate {
    Workload* workload;
    const Member* common_cohort = nullptr;  // null within the preemptor's queue
    bool is_by_right = false;               // the preemptor's side of that cohort would stay within its quota
  };

  void collect_in_cohorts() {
    Charges left = preemptor_.charges;
    bool is_by_right = false;
    for (const Member* below = &queue_; below->parent != nullptr; below = below->parent) {
      is_by_right |= std::ranges::none_of(left, [&](const Charge& charge) { return below->would_borrow(charge); });
      for (auto& [cell, amount] : left) {
        amount -= below->accounts[cell].kept - below->accounts[cell].usage;
      }
      for (const Member* other : below->parent->children) {
        if (!is_by_right && !may_need_others_) {
          break;
        }
        if (other != below) {
          collect_below(*other, {nullptr, below->parent, is_by_right});
        }
      }
    }
    std::ranges::sort(candidates_, [&](const Candidate& a, const Candidate& b) {
      return a.is_by_right != b.is_by_right ? a.is_by_right : preemptor_.goes_before(a.workload, b.workload);
    });
  }

  void collect_below(const Member& member, Candidate like) {
    if (!member.borrows_any_of(preemptor_.lacking)) {
      return;
    }
    std::ranges::for_each(member.children, [&](const Member* child) { collect_below(*child, like); });
    for (Workload* workload : preemptor_.candidates_in(member)) {
      like.workload = workload;
      candidates_.push_back(like);
    }
  }

  bool may_go(const Candidate& candidate, bool may_borrow) const {
    if (candidate.common_cohort == nullptr) {
      return true;
    }
    const std::int64_t priority = candidate.workload->priority();
    const bool yields_to_borrowers = rules_.preempts_while_borrowing && priority < preemptor_.workload.priority() &&
                                     priority <= rules_.highest_victim_while_borrowing.value_or(INT32_MAX);
    const Member* member = candidate.workload->queue;
    while (member != candidate.common_cohort && member->borrows_any_of(preemptor_.lacking)) {
      member = member->parent;
    }
    return member == candidate.common_cohort && (!may_borrow || candidate.is_by_right || yields_to_borrowers);
  }

  Victims attempt(bool may_borrow) const {
    Victims victims;
    for (const Candidate& candidate : candidates_) {
      if (may_go(candidate, may_borrow)) {
        candidate.workload->queue->give_back(candidate.workload->charges);
        victims.push_back(candidate.workload);
        if (preemptor_.fits(may_borrow)) {
          return preemptor_.spare_needless(std::move(victims), may_borrow);
        }
      }
    }
    take_again(victims);
    return {};
  }

  const Preemptor& preemptor_;
  const Member& queue_;
  const ClusterQueue& rules_;
  bool may_need_others_ = false;
  std::vector<Candidate> candidates_;
};

}  // namespace

Victims Preemptor::candidates_in(const Member& other) const {
  const Preempts rule = &other == &queue ? queue.queue->within_queue : queue.queue->within_cohort;
  Victims candidates;
  if (rule == Preempts::never) {
    return candidates;
  }
  for (Workload* each : holders[other.index]) {
    const bool is_newer_equal = rule == Preempts::lower_or_newer_equal_priority &&
                                each->priority() == workload.priority() && each->rank.queued > workload.rank.queued;
    // A job with an offer out is spared until that is answered.
    if ((rule == Preempts::any || each->priority() < workload.priority() || is_newer_equal) &&
        std::ranges::any_of(lacking, [&](const Charge& charge) { return !each->charges.of(charge.cell).is_zero(); }) &&
        each->job->offered == 0) {
      candidates.push_back(each);
    }
  }
  std::ranges::sort(candidates, std::bind_front(&Preemptor::goes_before, this));
  return candidates;
}

// Those of other queues, then the lowest priority, then the last to be admitted.
bool Preemptor::goes_before(const Workload* first, const Workload* second) const {
  return std::tuple(first->queue == &queue, first->priority(), second->admitted, second->rank.serial) <
         std::tuple(second->queue == &queue, second->priority(), first->admitted, first->rank.serial);
}

bool Preemptor::fits(bool may_borrow) const {
  return queue.has_room_for(charges) && (may_borrow || std::ranges::none_of(charges, [&](const Charge& charge) {
                                           return queue.would_borrow(charge);
                                         }));
}

Victims Preemptor::spare_needless(Victims victims, bool may_borrow) const {
  for (std::size_t index = victims.size() - 1; index-- > 0;) {
    Workload& victim = *victims[index];
    victim.queue->take(victim.charges);
    if (fits(may_borrow)) {
      victims.erase(victims.begin() + static_cast<std::ptrdiff_t>(index));
    } else {
      victim.queue->give_back(victim.charges);
    }
  }
  take_again(victims);
  return victims;
}

Victims victims_by_priority(const Preemptor& preemptor) { return PrioritySearch(preemptor).run(); }

}  // namespace fairledger::kueue
