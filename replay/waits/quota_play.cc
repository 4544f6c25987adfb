#include "replay/waits/quota_play.h"

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <algorithm>
#include <set>
#include "allocator/text.h"
#include "ledger/history/cluster_config.h"

namespace fairledger::audit {
namespace {

using kueue::Hold;

// Kueue takes up to so long to see that quota has come free. Until then a wait keeps its reason.
constexpr Duration reaction = std::chrono::seconds(2);

WaitReason reason_for(Hold hold) {
  switch (hold) {
    case Hold::own_quota:
      return WaitReason::quota;
    case Hold::borrowing_limit:
      return WaitReason::borrowing_limit;
    case Hold::lending_limit:
      return WaitReason::lending_limit;
    case Hold::borrowed:
      return WaitReason::borrowed;
    default:
      return WaitReason::limit;
  }
}

class QuotaPlay {
 public:
  QuotaPlay(const QueueRecord& record, const Period& period, const QuotaListener& listener)
      : record_(record), period_(period), listener_(listener), now_(period.from) {}

  void run() {
    const std::vector<Change> changes = all_changes();
    auto next = changes.begin();
    for (bool is_first = true; now_ < period_.to; is_first = false) {
      follow_policy(is_first);
      for (; next != changes.end() && next->time <= now_; ++next) {
        move(*next->attempt, next->state);
      }
      review();
      const Instant next_config =
          next_config_ < record_.config_changes.size() ? record_.config_changes[next_config_].time : never;
      const Period stretch{now_, std::min({next == changes.end() ? never : next->time, next_config, period_.to})};
      if (listener_.on_lent && !lent_.empty()) {
        listener_.on_lent(stretch, *quotas_, {lent_.begin(), lent_.end()});
      }
      now_ = stretch.to;
    }
    std::ranges::for_each(std::map(living_), [&](const auto& entry) { move(*entry.first, State::gone); });
  }

 private:
  enum class State : std::uint8_t { pending, holding, gone };
  struct Change {
    Instant time;
    State state;
    const QuotaAttempt* attempt;
  };
  struct Class : PendingWorkloads {
    const kueue::RequestKey* key = nullptr;
    const QuotaAttempt* head = nullptr;  // behind which they wait
    Waits::Why why;
    Instant since;
    Instant fits_since = never;
    WaitByReason clock;
  };
  struct Living {
    State state;
    kueue::Member* queue;
    kueue::Charges charges;
    Class* like = nullptr;
  };
  using Place = std::tuple<std::int64_t, Instant, JobId, const QuotaAttempt*>;

  std::vector<Change> all_changes() const {
    std::vector<Change> changes;
    for (const QuotaAttempt& attempt : record_.attempts) {
      if (attempt.end <= period_.from || attempt.row.arrival >= period_.to) {
        continue;
      }
      changes.insert(changes.end(), {{attempt.row.arrival, State::pending, &attempt},
                                     {std::min(attempt.reserved, attempt.end), State::holding, &attempt},
                                     {attempt.end, State::gone, &attempt}});
      if (const Period checks = Period{attempt.reserved, std::min(attempt.admitted, attempt.end)}.clipped_to(period_);
          !checks.empty() && listener_.on_span && listener_.is_about(attempt)) {
        WaitByReason wait;
        wait[WaitReason::admission_check] = checks.length();
        listener_.on_span({checks, {WaitReason::admission_check}}, 1);
        listener_.on_wait(attempt, wait);
      }
    }
    std::ranges::stable_sort(changes, {}, &Change::time);
    return changes;
  }

  void follow_policy(bool is_first) {
    bool is_new = is_first;
    for (; next_config_ < record_.config_changes.size() && record_.config_changes[next_config_].time <= now_;
         ++next_config_) {
      if (const Event& event = record_.config_changes[next_config_].event;
          std::holds_alternative<PolicyChanged>(event)) {
        config_.follow(event);
        is_new = true;
      }
    }
    if (!is_new) {
      return;
    }
    const std::map<const QuotaAttempt*, Living> living = living_;
    std::ranges::for_each(living, [&](const auto& entry) { move(*entry.first, State::gone); });
    const std::shared_ptr<const kueue::Rules> rules = Policy::from(config_.policy()).kueue;
    changed_roots_.clear();
    quotas_ = std::make_unique<kueue::Quotas>(rules == nullptr ? std::make_shared<const kueue::Rules>() : rules);
    std::ranges::for_each(living, [&](const auto& entry) { move(*entry.first, entry.second.state); });
  }

  Place place_of(const QuotaAttempt& attempt) const {
    return {-std::int64_t{quotas_->rules().priority_of(attempt.row.spec->declared.pod_terms())}, attempt.first_queued,
            attempt.row.id, &attempt};
  }

  static const kueue::Member* root_of(const kueue::Member* queue) { return queue == nullptr ? nullptr : queue->root; }

  void move(const QuotaAttempt& attempt, State state) {
    const JobSubmitted& job = attempt.row.spec->declared;
    const auto [place, is_new] =
        living_.try_emplace(&attempt, Living{State::gone, quotas_->queue_named(job.pod_terms().queue)});
    Living& living = place->second;
    kueue::Member* const queue = living.queue;
    changed_roots_.insert(root_of(queue));
    if (living.like != nullptr) {
      leave(*std::exchange(living.like, nullptr), attempt);
    }
    if (queue != nullptr && queue->queue->is_strict) {
      state == State::pending ? void(orders_[queue].insert(place_of(attempt)))
                              : void(orders_[queue].erase(place_of(attempt)));
    }
    if (queue != nullptr && (state == State::holding || living.state == State::holding)) {
      living.charges = state == State::holding ? kueue::charges_of(job, attempt.flavors, *quotas_) : living.charges;
      state == State::holding ? queue->take(living.charges) : queue->give_back(living.charges);
      listener_.on_hold ? listener_.on_hold(attempt, *queue, living.charges, state == State::holding ? +1 : -1)
                        : void();
    }
    living.state = state;
    if (state == State::gone) {
      living_.erase(place);
    } else if (state == State::pending && listener_.is_about(attempt)) {
      living.like = &join(attempt);
    }
  }

  Class& join(const QuotaAttempt& attempt) {
    const auto [place, is_new] = classes_.try_emplace(kueue::request_key_of(attempt.row.spec->declared));
    Class& like = place->second;
    if (is_new) {
      like.request = kueue::Request::of(attempt.row.spec->declared, *quotas_);
      like.key = &place->first;
      by_root_[root_of(like.request.queue)].insert(&like);
    }
    close(like);
    like.members[&attempt] = like.clock;
    return like;
  }

  void leave(Class& like, const QuotaAttempt& attempt) {
    close(like);
    WaitByReason wait = like.members.extract(&attempt).mapped();
    std::ranges::transform(like.clock.lengths, wait.lengths, wait.lengths.begin(), std::minus());
    listener_.on_wait ? listener_.on_wait(attempt, wait) : void();
    if (like.members.empty()) {
      by_root_[root_of(like.request.queue)].erase(&like);
      lent_.erase(&like);
      classes_.erase(classes_.find(*like.key));
    }
  }

  // Counts their time so far.
  void close(Class& like) const {
    const Period all{std::exchange(like.since, now_), now_};
    const Instant unexplained_from = like.fits_since == never ? never : like.fits_since + reaction;
    const auto count = [&](const Period& period, const Waits::Why& why) {
      if (!period.empty() && !like.members.empty() && listener_.on_span) {
        like.clock[why.reason] += period.length();
        listener_.on_span({period, why}, std::ssize(like.members));
      }
    };
    count(all.clipped_to({.to = unexplained_from}), like.why);
    count(all.clipped_to({unexplained_from}), {});
  }

  // Null unless the queue is strict, and its head is not one of them.
  const QuotaAttempt* head_before(const Class& like) const {
    const auto order = orders_.find(like.request.queue);
    const QuotaAttempt* const head =
        order == orders_.end() || order->second.empty() ? nullptr : std::get<3>(*order->second.begin());
    return head == nullptr || like.members.contains(head) ? nullptr : head;
  }

  Waits::Why why_of(const Class& like) const {
    if (like.head != nullptr) {
      const std::string queue = quote(like.request.queue->name.text());
      return {.reason = WaitReason::strict_fifo,
              .detail = fmt::format("{} in queue {}", quote(like.head->row.id), queue),
              .without_others = "queue " + queue};
    }
    if (like.reason.hold == Hold::unknown_queue) {
      return {WaitReason::unexplained, "its queue did not exist, or is not in the ledger"};
    }
    return {.reason = reason_for(like.reason.hold),
            .detail = to_text(like.reason, like.request, *quotas_),
            .without_others = to_text(like.reason, like.request, *quotas_, /*names_others=*/false)};
  }

  void review(Class& like) {
    const kueue::Reason reason = like.request.why_not();
    const QuotaAttempt* const head = reason ? nullptr : head_before(like);
    if (reason == like.reason && head == like.head) {
      return;
    }
    close(like);
    std::tie(like.reason, like.head) = std::pair(reason, head);
    like.fits_since = reason || head != nullptr ? never : now_;
    like.why = like.fits_since == never ? why_of(like) : like.why;
    reason.hold == Hold::borrowed ? void(lent_.insert(&like)) : void(lent_.erase(&like));
  }

  void review() {
    for (const kueue::Member* root : std::exchange(changed_roots_, {})) {
      std::ranges::for_each(by_root_[root], [&](Class* like) { review(*like); });
    }
  }

  const QueueRecord& record_;
  Period period_;
  const QuotaListener& listener_;
  Instant now_;
  std::size_t next_config_ = 0;
  ClusterConfig config_;
  std::unique_ptr<kueue::Quotas> quotas_;
  std::map<const QuotaAttempt*, Living> living_;
  absl::node_hash_map<kueue::RequestKey, Class> classes_;
  std::map<const kueue::Member*, absl::flat_hash_set<Class*>> by_root_;
  std::set<const kueue::Member*> changed_roots_;
  std::map<const kueue::Member*, std::set<Place>> orders_;  // of the strict queues
  absl::flat_hash_set<const PendingWorkloads*> lent_;
};

}  // namespace

void play_quotas(const QueueRecord& record, const Period& period, const QuotaListener& listener) {
  if (!record.attempts.empty()) {
    QuotaPlay(record, period, listener).run();
  }
}

}  // namespace fairledger::audit
