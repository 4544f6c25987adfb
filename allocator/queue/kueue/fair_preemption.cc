// Kueue's preemption under fair sharing.
#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include "allocator/queue/kueue/preemption.h"

namespace fairledger::kueue {
namespace {

bool borrows(const Member& member) {
  return std::ranges::any_of(member.accounts,
                             [](const Member::Account& account) { return account.usage > account.quota; });
}

// While it runs, the preemptor's queue holds what the preemptor needs.
class ShareSearch {
 public:
  explicit ShareSearch(const Preemptor& preemptor)
      : preemptor_(preemptor), queue_(preemptor.queue), is_exhausted_(preemptor.holders.size()) {}

  Victims run(const std::vector<Strategy>& strategies) {
    queue_.take(preemptor_.charges);
    is_within_nominal_ = !queue_.borrows_any_of(preemptor_.lacking);
    const bool fits =
        take_first_round(strategies.front()) || (strategies.size() > 1 && !is_within_nominal_ && take_second_round());
    queue_.give_back(preemptor_.charges);
    if (!fits) {
      take_again(victims_);
      return {};
    }
    return preemptor_.spare_needless(std::move(victims_), /*may_borrow=*/true);
  }

 private:
  struct Candidates {
    Victims left;                     // with the next to go last
    Workload* passed_over = nullptr;  // the first that the first round passed over
  };

  // They are listed when the search first comes to the queue, since it comes to few.
  Candidates& candidates_of(const Member& queue) {
    const auto [place, is_new] = candidates_.try_emplace(&queue);
    if (is_new && (&queue == &queue_ || queue.borrows_any_of(preemptor_.lacking))) {
      place->second.left = preemptor_.candidates_in(queue);
      std::ranges::reverse(place->second.left);
    }
    return place->second;
  }

  // The two members of their lowest common cohort: the preemptor's, and the other's.
  std::pair<const Member*, const Member*> rivals_for(const Member& other) const {
    const Member* own = &queue_;
    while (other.branch_of(*own->parent) == nullptr) {
      own = own->parent;
    }
    return {own, other.branch_of(*own->parent)};
  }

  // Those of its members that are not exhausted and have the largest share. A smaller share than that of the
  // preemptor's side yields under no strategy.
  absl::InlinedVector<const Member*, 8> largest_in(const Member& cohort) const {
    const Member* const own = queue_.branch_of(cohort);
    const WeightedShare* least = own == nullptr || is_within_nominal_ ? nullptr : &own->share();
    absl::InlinedVector<const Member*, 8> largest;
    for (const Member* child : cohort.children) {
      if (is_exhausted_[child->index] != 0) {
        continue;
      }
      const auto order = least == nullptr ? std::weak_ordering::greater : child->share() <=> *least;
      if (order >= 0 && (child == own || borrows(*child))) {
        largest.resize(order > 0 ? 0 : largest.size());
        largest.push_back(child);
        least = &child->share();
      }
    }
    return largest;
  }

  // Down the largest shares, to a queue that borrows and has candidates left. Null if there is none.
  const Member* next_queue_below(const Member& member) {
    if (member.queue != nullptr) {
      return candidates_of(member).left.empty() ? nullptr : &member;
    }
    const Member* best = nullptr;
    for (auto largest = largest_in(member); !largest.empty(); largest = largest_in(member)) {
      for (const Member* child : largest) {
        const Member* const queue = next_queue_below(*child);
        if (queue == nullptr) {
          is_exhausted_[child->index] = 1;
        } else if (best == nullptr ||
                   preemptor_.goes_before(candidates_.at(queue).left.back(), candidates_.at(best).left.back())) {
          best = queue;
        }
      }
      if (best != nullptr) {
        break;
      }
    }
    return best;
  }

  // Returns whether that is enough.
  bool evict(Workload& victim) {
    victim.queue->give_back(victim.charges);
    victims_.push_back(&victim);
    queue_.give_back(preemptor_.charges);
    const bool fits = preemptor_.fits(/*may_borrow=*/true);
    queue_.take(preemptor_.charges);
    return fits;
  }

  bool yields(Workload& candidate, Strategy strategy) const {
    const auto [own, other] = rivals_for(*candidate.queue);
    const WeightedShare share = own->share();
    if (strategy == Strategy::below_initial_share || other->share() < share) {
      return share < other->share();
    }
    candidate.queue->give_back(candidate.charges);
    const bool stays_as_large = share <= other->share();
    candidate.queue->take(candidate.charges);
    return stays_as_large;
  }

  bool take_first_round(Strategy strategy) {
    while (const Member* const queue = next_queue_below(*queue_.root)) {
      auto& [left, passed_over] = candidates_of(*queue);
      while (!left.empty() && queue != &queue_ && !is_within_nominal_ && !yields(*left.back(), strategy)) {
        passed_over = passed_over == nullptr ? left.back() : passed_over;
        left.pop_back();
      }
      if (!left.empty()) {
        Workload& victim = *left.back();
        left.pop_back();
        if (evict(victim)) {
          return true;
        }
      }
    }
    return false;
  }

  // One more of each queue: the first that the first round did not take.
  bool take_second_round() {
    std::ranges::fill(is_exhausted_, 0);
    for (auto& [queue, candidates] : candidates_) {
      if (candidates.passed_over != nullptr) {
        candidates.left = {candidates.passed_over};
      }
    }
    while (const Member* const queue = next_queue_below(*queue_.root)) {
      Workload& candidate = *std::exchange(candidates_of(*queue).left, {}).back();
      if (yields(candidate, Strategy::below_initial_share) && evict(candidate)) {
        return true;
      }
    }
    return false;
  }

  const Preemptor& preemptor_;
  Member& queue_;
  bool is_within_nominal_ = false;
  absl::flat_hash_map<const Member*, Candidates> candidates_;
  std::vector<char> is_exhausted_;  // in this round, by the index of a member
  Victims victims_;
};

}  // namespace

Victims victims_by_share(const Preemptor& preemptor, const std::vector<Strategy>& strategies) {
  return ShareSearch(preemptor).run(strategies);
}

}  // namespace fairledger::kueue
