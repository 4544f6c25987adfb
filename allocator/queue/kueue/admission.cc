#include "allocator/queue/kueue/admission.h"

#include <algorithm>

namespace fairledger::kueue {
namespace {

// Those that stay within their quota go first. Under fair sharing, the lowest share then, where the two branch off.
bool goes_before(const Nomination& first, const Nomination& second, bool shares_fairly) {
  if (!shares_fairly || first.queue().parent == nullptr) {
    return std::tie(first.borrows, first.workload->rank) < std::tie(second.borrows, second.workload->rank);
  }
  const Member* common = first.queue().parent;
  while (second.queue().branch_of(*common) == nullptr) {
    common = common->parent;
  }
  const auto standing_of = [&](const Nomination& each) {
    const Member& branch = *each.queue().branch_of(*common);
    each.queue().take(each.charges);
    const std::tuple standing(branch.borrows_any_of(each.charges), branch.share(), each.workload->rank);
    each.queue().give_back(each.charges);
    return standing;
  };
  return standing_of(first) < standing_of(second);
}

// A head that could not take its quota back later keeps others from borrowing it in this round.
Charges kept_for(const Nomination& nomination) {
  Charges kept;
  for (const auto& [cell, amount] : nomination.charges) {
    const Member::Account& account = nomination.queue().accounts[cell];
    const std::optional<Amount> beyond = nomination.borrows > 0 ? account.borrowing_limit : Amount();
    kept.push_back({cell, beyond ? std::min(amount, account.quota + *beyond - account.usage) : amount});
  }
  return kept;
}

}  // namespace

Admission::Admission(std::shared_ptr<const Rules> rules)
    : quotas_(std::move(rules)), states_(quotas_.members().size()), holders_(states_.size()) {}

void Admission::rank(Workload& workload) const {
  const internal::Job& job = *workload.job;
  const PodTerms& pod = job.declared.pod_terms();
  workload.rank = {-std::int64_t{quotas_.rules().priority_of(pod)}, pod.first_queued.value_or(job.place.submitted),
                   job.place.serial};
}

void Admission::add_pending(Workload& workload, bool is_inadmissible) {
  const auto [place, is_new] = likes_.try_emplace(request_key_of(workload.job->declared));
  LikeWorkloads& like = place->second;
  if (is_new) {
    like = {&place->first, Request::of(workload.job->declared, quotas_)};
  }
  rank(workload);
  workload.like = &like;
  workload.admitted.reset();
  if (const Member* const queue = like.request.queue) {
    auto& pending = states_[queue->index].pending;
    if (is_new || workload.rank < like.by_rank.begin()->first) {
      if (!is_new) {
        pending.erase(like.by_rank.begin()->first);
      }
      pending[workload.rank] = &like;
    }
    like.tried_in = is_inadmissible ? states_[queue->root->index].period : like.tried_in;
    due_roots_.insert(queue->root->index);
  }
  like.by_rank[workload.rank] = &workload;
}

void Admission::hold(Workload& workload, Member* queue, Charges charges) {
  workload.queue = queue;
  workload.charges = std::move(charges);
  if (queue != nullptr) {
    queue->take(workload.charges);
    holders_[queue->index].add(workload);
  }
}

void Admission::add_admitted(Workload& workload) {
  const internal::Job& job = *workload.job;
  rank(workload);
  workload.like = nullptr;
  hold(workload, quotas_.queue_named(job.declared.pod_terms().queue), charges_of(job.declared, job.partition, quotas_));
}

void Admission::leave_queue(Workload& workload) {
  LikeWorkloads& like = *std::exchange(workload.like, nullptr);
  like.by_rank.erase(workload.rank);
  if (const Member* const queue = like.request.queue) {
    if (auto& pending = states_[queue->index].pending; pending.erase(workload.rank) != 0 && !like.by_rank.empty()) {
      pending[like.by_rank.begin()->first] = &like;
    }
  }
  if (like.by_rank.empty()) {
    likes_.erase(likes_.find(*like.key));
  }
}

void Admission::remove(Workload& workload) {
  const Member* const queue = workload.like != nullptr ? workload.like->request.queue : workload.queue;
  if (workload.like != nullptr) {
    leave_queue(workload);
  } else if (queue != nullptr) {
    std::exchange(workload.queue, nullptr)->give_back(workload.charges);
    holders_[queue->index].remove(workload);
  }
  if (queue != nullptr) {
    states_[queue->root->index].has_freed = true;
    due_roots_.insert(queue->root->index);
  }
}

bool Admission::is_inadmissible(const Workload& workload) const {
  const Member* const queue = workload.like == nullptr ? nullptr : workload.like->request.queue;
  return queue != nullptr && !states_[queue->root->index].has_freed &&
         workload.like->tried_in == states_[queue->root->index].period;
}

Workload* Admission::head_of(Cursor& cursor) {
  const auto& pending = states_[cursor.queue->index].pending;
  const std::uint64_t period = states_[cursor.queue->root->index].period;
  for (auto next = pending.lower_bound(cursor.from); next != pending.end(); ++next) {
    const LikeWorkloads& like = *next->second;
    const bool is_refused = like.request.refusal != Hold::none;
    if (cursor.queue->queue->is_strict || (like.tried_in != period && !is_refused)) {
      cursor.from = next->first;
      return is_refused ? nullptr : like.by_rank.begin()->second;
    }
  }
  return nullptr;
}

// Returns whether that lets another Workload come to the head of the queue.
bool Admission::set_aside(const Nomination& nomination) {
  const Member& queue = nomination.queue();
  if (!queue.queue->is_strict) {
    nomination.workload->like->tried_in = states_[queue.root->index].period;
  }
  return !queue.queue->is_strict;
}

bool Admission::still_fits(const Nomination& nomination) const {
  give_back(nomination.victims);
  const bool fits = nomination.queue().has_room_for(nomination.charges);
  take_again(nomination.victims);
  return fits;
}

void Admission::carry_out(const Nomination& nomination, Instant now, Evicted evicted) {
  Workload& workload = *nomination.workload;
  Member& queue = nomination.queue();
  for (Workload* victim : nomination.victims) {
    remove(*victim);
    evicted(*victim, workload);
  }
  workload.job->partition = workload.like->request.flavors_in(nomination.choice, quotas_);
  workload.admitted = now;
  leave_queue(workload);
  hold(workload, &queue, nomination.charges);
}

// Each queue puts up its head, and those are then taken in order. One that no longer fits at its turn comes again in
// the next round. Returns whether there should be one.
bool Admission::run_round(std::vector<Cursor>& cursors, Instant now, Evicted evicted, Admitted admitted) {
  bool goes_on = false;
  std::vector<Nomination> heads;
  std::erase_if(cursors, [&](Cursor& cursor) {
    Workload* const head = head_of(cursor);
    if (head == nullptr) {
      return true;
    }
    Nomination nomination = nominate(*head, quotas_.rules(), holders_);
    goes_on |= !nomination.can_be_admitted() && set_aside(nomination);
    if (nomination.can_be_admitted() ||
        (nomination.mode != Nomination::Mode::no_fit && cursor.queue->queue->within_cohort != Preempts::any)) {
      heads.push_back(std::move(nomination));
    }
    return false;
  });
  std::vector<std::pair<Member*, Charges>> kept;
  while (std::ranges::any_of(heads, &Nomination::can_be_admitted)) {
    const auto first = std::ranges::min_element(heads, [&](const Nomination& a, const Nomination& b) {
      return goes_before(a, b, quotas_.rules().shares_fairly);
    });
    const Nomination next = std::move(*first);
    heads.erase(first);
    std::erase_if(heads, [&](const Nomination& other) {
      return std::ranges::find_first_of(other.victims, next.victims) != other.victims.end();
    });
    if (next.can_be_admitted()) {
      carry_out(next, now, evicted);
      admitted(*next.workload);
      goes_on = true;
    } else {
      next.queue().take(kept.emplace_back(&next.queue(), kept_for(next)).second);
    }
    std::erase_if(heads, [&](const Nomination& other) { return other.can_be_admitted() && !still_fits(other); });
  }
  std::ranges::for_each(kept, [](const auto& each) { each.first->give_back(each.second); });
  return goes_on;
}

void Admission::admit(Instant now, Evicted evicted, Admitted admitted) {
  std::vector<Cursor> cursors;
  for (const std::size_t root : std::exchange(due_roots_, {})) {
    states_[root].period += std::exchange(states_[root].has_freed, false) ? 1U : 0U;
    for (Member* queue : quotas_.members()[root].queues) {
      if (!states_[queue->index].pending.empty()) {
        cursors.push_back({queue});
      }
    }
    while (run_round(cursors, now, evicted, admitted)) {
    }
    cursors.clear();
  }
}

}  // namespace fairledger::kueue
