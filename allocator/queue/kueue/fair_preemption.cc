// Kueue's preemption under fair sharing.
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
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
  explicit ShareSearch(const Preemptor& preemptor) : preemptor_(preemptor), queue_(preemptor.queue) {}

  Victims run(const std::vector<Strategy>& strategies) {
    Victims own = preemptor_.candidates_in(queue_);
    queue_.take(preemptor_.charges);
    is_within_nominal_ = !queue_.borrows_any_of(preemptor_.lacking);
    bool fits = false;
    if (is_within_nominal_ || !own.empty() || has_rival_with_as_large_a_share()) {
      collect(std::move(own));
      fits = take_first_round(strategies.front()) || (strategies.size() > 1 && take_second_round());
    }
    queue_.give_back(preemptor_.charges);
    if (!fits) {
      take_again(victims_);
      return {};
    }
    return preemptor_.spare_needless(std::move(victims_), /*may_borrow=*/true);
  }

 private:
  // Of each queue, with the next to go last.
  using Candidates = absl::node_hash_map<const Member*, Victims>;

  bool has_rival_with_as_large_a_share() const {
    for (const Member* own = &queue_; own->parent != nullptr && queue_.queue->within_cohort != Preempts::never;
         own = own->parent) {
      for (const Member* other : own->parent->children) {
        if (other != own && other->share().share.numerator > 0 && other->share() >= own->share() &&
            (other->queue == nullptr || other->borrows_any_of(preemptor_.lacking))) {
          return true;
        }
      }
    }
    return false;
  }

  void collect(Victims own) {
    // Without evictions in its own queue, its share stays, and no smaller one can yield to it.
    const bool keeps_its_share = !is_within_nominal_ && own.empty();
    const auto add = [&](const Member* queue, Victims candidates) {
      if (!candidates.empty()) {
        std::ranges::reverse(candidates);
        left_[queue] = std::move(candidates);
      }
    };
    add(&queue_, std::move(own));
    for (const Member* other : queue_.root->queues) {
      if (other != &queue_ && other->borrows_any_of(preemptor_.lacking) &&
          (!keeps_its_share || other->parent != queue_.parent || other->share() >= queue_.share())) {
        add(other, preemptor_.candidates_in(*other));
      }
    }
  }

  // The two members of their lowest common cohort: the preemptor's, and the other's.
  std::pair<const Member*, const Member*> rivals_for(const Member& other) const {
    const Member* own = &queue_;
    while (other.branch_of(*own->parent) == nullptr) {
      own = own->parent;
    }
    return {own, other.branch_of(*own->parent)};
  }

  // Down the largest shares, to a queue that borrows and has candidates left. Null if there is none.
  const Member* next_queue_below(const Member& member) const {
    if (member.queue != nullptr) {
      return left_.contains(&member) ? &member : nullptr;
    }
    const Member* best = nullptr;
    const Member* its_queue = nullptr;
    for (const Member* child : member.children) {
      if (best != nullptr && child->share() < best->share()) {
        continue;
      }
      const bool is_own = child == &queue_ || queue_.branch_of(*child) != nullptr;
      const Member* const queue = is_own || borrows(*child) ? next_queue_below(*child) : nullptr;
      if (queue != nullptr && (best == nullptr || child->share() > best->share() ||
                               preemptor_.goes_before(left_.at(queue).back(), left_.at(its_queue).back()))) {
        std::tie(best, its_queue) = std::pair(child, queue);
      }
    }
    return its_queue;
  }

  // Null once it has none left.
  Workload* pop(const Member& queue) {
    const auto found = left_.find(&queue);
    if (found == left_.end()) {
      return nullptr;
    }
    Workload* const next = found->second.back();
    found->second.pop_back();
    if (found->second.empty()) {
      left_.erase(found);
    }
    return next;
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
      Workload* candidate = pop(*queue);
      while (candidate != nullptr && queue != &queue_ && !is_within_nominal_ && !yields(*candidate, strategy)) {
        passed_over_.try_emplace(queue, candidate);
        candidate = pop(*queue);
      }
      if (candidate != nullptr && evict(*candidate)) {
        return true;
      }
    }
    return false;
  }

  // One more of each queue, from those that the first round passed over.
  bool take_second_round() {
    left_.clear();
    std::ranges::for_each(passed_over_, [&](const auto& entry) { left_[entry.first] = {entry.second}; });
    while (const Member* const queue = next_queue_below(*queue_.root)) {
      if (Workload& candidate = *pop(*queue); yields(candidate, Strategy::below_initial_share) && evict(candidate)) {
        return true;
      }
    }
    return false;
  }

  const Preemptor& preemptor_;
  Member& queue_;
  bool is_within_nominal_ = false;
  Candidates left_;
  absl::flat_hash_map<const Member*, Workload*> passed_over_;  // the first of each queue
  Victims victims_;
};

}  // namespace

Victims victims_by_share(const Preemptor& preemptor, const std::vector<Strategy>& strategies) {
  return ShareSearch(preemptor).run(strategies);
}

}  // namespace fairledger::kueue
