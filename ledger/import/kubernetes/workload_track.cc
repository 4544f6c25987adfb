#include "ledger/import/kubernetes/workload_track.h"

#include <algorithm>
#include "ledger/records/observed_job.h"

namespace fairledger::kubernetes {
namespace {

using Attempt = ObservedWorkload::Attempt;

Instant latest_of(const ObservedWorkload& row) {
  return row.attempts.empty() ? row.created : row.attempts.back().latest();
}

// What one sighting adds to the attempts.
class Update {
 public:
  Update(ObservedWorkload& row, const Workload& workload, const Moment& moment)
      : row_(row), workload_(workload), now_(workload.now), moment_(moment) {}

  void apply() {
    bool was_evicted = workload_.facts.evictions > row_.evictions;
    if (Attempt* const held = open(); held != nullptr && held->reserved) {
      const bool has_left = !now_.reserved || *now_.reserved > *held->reserved;
      if (!held->evicted &&
          (was_evicted || now_.evicted >= std::chrono::floor<std::chrono::seconds>(*held->reserved))) {
        evict(*held, date(now_.evicted.value_or(time_of_leaving())));
      }
      was_evicted = false;
      if (has_left && (held->evicted || !workload_.finished)) {
        held->left = date(time_of_leaving());
      }
    }
    if (was_evicted && open() != nullptr && !(now_.reserved && now_.evicted)) {
      infer_run(*open());
    }
    if (open() == nullptr && (now_.reserved || (workload_.may_queue && !workload_.finished && !moment_.is_deleted))) {
      const Instant queued = date(now_.queued == Instant() ? now_.reserved.value_or(workload_.latest) : now_.queued);
      row_.attempts.push_back({queued});
    }
    if (open() != nullptr) {
      go_on(*open());
    }
  }

  // Never before the condition's own time, by which a later sighting knows it again.
  Instant date(Instant own) const { return std::max({own, moment_.date(own), latest_of(row_)}); }

 private:
  Attempt* open() { return row_.attempts.empty() || row_.attempts.back().left ? nullptr : &row_.attempts.back(); }

  Instant time_of_leaving() const {
    return now_.left.value_or(now_.queued == Instant() ? now_.reserved.value_or(workload_.latest) : now_.queued);
  }

  void evict(Attempt& attempt, Instant time) const {
    std::tie(attempt.evicted, attempt.reason, attempt.by) = std::tuple(time, now_.reason, now_.by);
  }

  // It was admitted and evicted while nobody looked. If the length of that run is unknown, so is the wait before it.
  void infer_run(Attempt& attempt) const {
    Duration length = workload_.past_runs;
    for (const Attempt& earlier : row_.attempts) {
      length -= earlier.admitted ? earlier.latest() - *earlier.admitted : Duration();
    }
    const Instant end = date(now_.evicted.value_or(time_of_leaving()));
    if (length > Duration::zero() || workload_.may_queue) {
      attempt.reserved = attempt.admitted =
          length > Duration::zero() ? std::max(end - length, attempt.queued) : attempt.queued;
      attempt.is_inferred = true;
    }
    evict(attempt, end);
    attempt.left = end;
  }

  void go_on(Attempt& attempt) const {
    if (now_.reserved && !attempt.reserved) {
      std::tie(attempt.reserved, attempt.cluster_queue, attempt.flavors) =
          std::tuple(date(*now_.reserved), now_.cluster_queue, now_.flavors);
    }
    if (attempt.reserved && now_.admitted && !attempt.admitted && !attempt.evicted) {
      attempt.admitted = date(*now_.admitted);
    }
    if (attempt.reserved && now_.evicted && !attempt.evicted) {
      evict(attempt, date(*now_.evicted));
    }
    if (!attempt.reserved && !workload_.may_queue) {
      attempt.left = date(workload_.latest);
    }
  }

  ObservedWorkload& row_;
  const Workload& workload_;
  const Attempt& now_;
  const Moment& moment_;
};

// The earlier source saw how the attempt began, and the later one how it went on.
Attempt joined(Attempt earlier, const Attempt& later, Instant seen) {
  const auto take = [&](std::optional<Instant> Attempt::*time) {
    if (!(earlier.*time) && later.*time) {
      earlier.*time = std::max({*(later.*time), earlier.latest(), later.is_inferred ? seen : Instant()});
    }
  };
  if (!earlier.reserved) {
    std::tie(earlier.cluster_queue, earlier.flavors, earlier.is_inferred) =
        std::tie(later.cluster_queue, later.flavors, later.is_inferred);
  }
  if (!earlier.evicted) {
    std::tie(earlier.reason, earlier.by) = std::tie(later.reason, later.by);
    std::ranges::for_each(std::array{&Attempt::reserved, &Attempt::admitted, &Attempt::evicted}, take);
  }
  take(&Attempt::left);
  return earlier;
}

}  // namespace

bool WorkloadTrack::see(const Workload& workload, const Moment& moment) {
  const bool is_first = row.uid.empty();
  // Its past happened before anyone looked.
  const Moment when{moment.arrival, is_first ? Instant() : moment.not_before, moment.is_listed, moment.is_deleted};
  if (is_first) {
    row = workload.facts;
    row.evictions = 0;
    row.first_seen = moment.arrival.value_or(workload.latest);
    row.attempts = {{std::max(row.created, when.date(row.created))}};
    payer = workload.payer;
  }
  row.seen = std::max(row.seen, moment.arrival.value_or(workload.latest));
  if (row.end && !row.is_lost()) {
    return false;
  }
  const ObservedWorkload before = row;
  std::tie(row.end, row.state) = std::pair(std::nullopt, Name());
  std::tie(row.queue, row.priority_class, row.priority) =
      std::tie(workload.facts.queue, workload.facts.priority_class, workload.facts.priority);
  if (workload.now.reserved ||
      std::ranges::none_of(row.attempts, [](const Attempt& each) { return each.reserved.has_value(); })) {
    row.sets = workload.facts.sets;
  }
  Update update(row, workload, when);
  update.apply();
  row.evictions = std::max(row.evictions, workload.facts.evictions);
  if (workload.finished || moment.is_deleted) {
    row.end = workload.finished ? update.date(*workload.finished)
                                : std::max(moment.arrival.value_or(update.date(workload.latest)), latest_of(row));
    row.state = workload.finished ? workload.facts.state : Name("DELETED");
  }
  return is_first || row != before;
}

void WorkloadTrack::lose(Note& note) {
  std::tie(row.end, row.state) = std::pair(std::max(row.seen, latest_of(row)), Name(lost_state));
  note.count(row.role, row.user, row.job);
}

void WorkloadTrack::join(WorkloadTrack other) {
  payer = payer.empty() ? other.payer : payer;
  if (other.row.first_seen < row.first_seen) {
    std::swap(row, other.row);
  }
  ObservedWorkload& later = other.row;
  if ((row.end && !row.is_lost()) || later.seen < row.seen || (later.seen == row.seen && !later.end)) {
    return;
  }
  const bool is_open = !row.attempts.back().left;
  auto next =
      std::ranges::find_if(later.attempts, [&](const Attempt& each) { return each.left.value_or(never) > row.seen; });
  if (is_open) {
    next -= next == later.attempts.end() ? 1 : 0;
    row.attempts.back() = joined(row.attempts.back(), *next++, row.seen);
  }
  for (; next != later.attempts.end(); ++next) {
    row.attempts.push_back(joined({std::max(next->queued, latest_of(row))}, *next, row.seen));
  }
  std::tie(later.attempts, later.first_seen) = std::tuple(row.attempts, row.first_seen);
  later.end = later.end ? std::optional(std::max(*later.end, latest_of(row))) : std::nullopt;
  row = std::move(later);
}

void WorkloadTrack::join_recorded(const ObservedWorkload& recorded, bool amends) {
  join({recorded});
  if (!amends) {
    std::tie(row.role, row.user, payer) = std::tuple(recorded.role, recorded.user, PayerWords());
  }
}

const ObservedWorkload& WorkloadTrack::completed(const Payers& payers, const Namespaces& namespaces) {
  if (const PayerWords words = std::exchange(payer, {}); !words.empty()) {
    row.role = payers.role_of(words, NamespaceId(row.space()), namespaces);
    row.user = payers.user_of(words, NamespaceId(row.space()), namespaces);
  }
  return row;
}

Note lost_workloads_note() {
  return counted_note("lost",
                      "Workloads that were gone when next looked for, and end where they were last seen: {count}.");
}

}  // namespace fairledger::kubernetes
