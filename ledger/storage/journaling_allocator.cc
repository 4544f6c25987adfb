#include "ledger/journaling_allocator.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>

#include "ledger/proof/reexecution.h"

namespace fairledger {
namespace {

template <class Work>
auto catching(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    return to_status(error);
  }
}

absl::Status status_of(const absl::Status& status) { return status; }
absl::Status status_of(const auto& result) { return result.status(); }

// Undoing part of a batch is slow. A correct sender is refused only for an offer or a task that has just been taken
// from it, so those cases are found before anything is applied.
void check_for_stale_events(const Allocator& allocator, const JournalingAllocator::Batch& batch) {
  absl::flat_hash_set<TaskId> launched;
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    const auto check_answer = [&](const Answer& answer) {
      if (index > 0 && !allocator.is_awaited(answer)) {
        refuse("{}: framework {} has no such open offer on agent {} in role {}", batch.place_of(index),
               quote(answer.framework), quote(answer.agent), quote(answer.role));
      }
    };
    const auto check_accept = [&](const Accept& accept) {
      check_answer(accept.answer);
      std::ranges::for_each(accept.tasks, [&](const TaskGroup& group) { launched.insert(group.task); });
    };
    const auto check_end = [&](const TaskEnded& ended) {
      if (index > 0 && allocator.owner_of(ended.task).empty() && !launched.contains(ended.task)) {
        refuse("{}: unknown task {}: it was never launched, or has ended", batch.place_of(index), quote(ended.task));
      }
    };
    std::visit(Overloaded{check_accept, check_end, [&](const Decline& decline) { check_answer(decline.answer); },
                          [](const auto&) {}},
               batch.events[index]);
  }
}

}  // namespace

std::uint32_t JournalingAllocator::Batch::number_of(std::size_t index) const {
  return lines.empty() ? static_cast<std::uint32_t>(index + 1) : lines.at(index);
}

std::string JournalingAllocator::Batch::place_of(std::size_t index) const {
  return fmt::format("{} {}", lines.empty() ? "event" : "line", number_of(index));
}

JournalingAllocator::JournalingAllocator(Journal journal, Allocator allocator, bool all_at_once)
    : journal_(std::move(journal)),
      allocator_(std::move(allocator)),
      all_at_once_(all_at_once),
      down_since_(journal_.last_time()),
      receipts_(journal_.receipts()) {}

absl::StatusOr<JournalingAllocator> JournalingAllocator::open(const LedgerPath& folder, const Options& options) {
  return catching([&]() -> absl::StatusOr<JournalingAllocator> {
    if (options.all_at_once || !Journal::exists(folder.folder)) {
      Journal journal =
          Journal::create(folder, {HistoryKind::decided, options.simulated, options.notes, {}, options.from_import});
      if (!options.all_at_once) {
        journal.commit();
      }
      return JournalingAllocator(std::move(journal), Allocator(), options.all_at_once);
    }
    Journal journal = Journal::write(folder);
    if (journal.opening().kind != HistoryKind::decided || journal.opening().simulated != options.simulated) {
      refuse("{} holds another kind of history: imported, simulated and real cycles never share a ledger",
             quote(folder.folder.native()));
    }
    Allocator allocator = allocator_at(journal, journal.head().size);
    return JournalingAllocator(std::move(journal), std::move(allocator), /*all_at_once=*/false);
  });
}

// Once a write has failed, the allocator may know what the journal does not.
template <class Work>
auto JournalingAllocator::writing(Work work) -> decltype(work()) {
  if (!failure_.ok()) {
    return absl::UnavailableError("an earlier write failed: " + std::string(failure_.message()));
  }
  auto result = catching(work);
  if (!result.ok() && !absl::IsInvalidArgument(status_of(result))) {
    failure_ = status_of(result);
  }
  return result;
}

absl::StatusOr<Effects> JournalingAllocator::apply(Instant time, const Event& event) {
  return writing([&]() -> absl::StatusOr<Effects> {
    check_order(time);
    Effects effects = allocator_.apply(time, event);
    journal_.append(time, event, effects);
    return effects;
  });
}

std::vector<Effects> JournalingAllocator::apply_or_undo(Instant time, const Batch& batch) {
  check_for_stale_events(allocator_, batch);
  std::vector<Effects> effects;
  effects.reserve(batch.events.size());
  try {
    for (const Event& event : batch.events) {
      effects.push_back(allocator_.apply(time, event));
    }
  } catch (const Error& error) {
    if (!effects.empty()) {
      journal_.commit();
      const LedgerSize size = head().size;
      allocator_ = last_undo_ ? allocator_at(journal_, size, last_undo_->first, last_undo_->second)
                              : allocator_at(journal_, size);
      last_undo_.emplace(size, allocator_.state());
    }
    throw error.at(batch.place_of(effects.size()));
  }
  return effects;
}

absl::StatusOr<JournalingAllocator::Applied> JournalingAllocator::apply_all(Instant time, const Batch& batch) {
  return writing([&]() -> absl::StatusOr<Applied> {
    if (const Receipt* const first = batch.retry ? receipts_.find(*batch.retry) : nullptr) {
      return Applied{.receipt = *first, .is_repeat = true};
    }
    if (all_at_once_ || batch.events.empty()) {
      refuse("{}", all_at_once_ ? "a ledger that is made all at once takes events one by one" : "there are no events");
    }
    check_order(time);
    const std::vector<Effects> effects = apply_or_undo(time, batch);
    Applied applied{{journal_.appended_size() + effects.size(), time, static_cast<std::uint32_t>(effects.size())}};
    for (std::size_t index = 0; index < effects.size(); ++index) {
      journal_.append(time, batch.events[index], effects[index]);
      std::ranges::copy(effects[index].rescinded, std::back_inserter(applied.rescinded));
      if (effects[index].lost) {
        applied.receipt.lost.push_back(batch.number_of(index));
      }
    }
    if (batch.retry) {
      journal_.append_receipt({*batch.retry, applied.receipt});
      receipts_.add({*batch.retry, applied.receipt});
    }
    return applied;
  });
}

void JournalingAllocator::snapshot_if_due() {
  if (journal_.wants_snapshot()) {
    journal_.append_snapshot(allocator_.state());
    last_undo_.reset();
  }
}

absl::StatusOr<Cycle> JournalingAllocator::cycle(Instant time) {
  return writing([&]() -> absl::StatusOr<Cycle> {
    check_order(time);
    snapshot_if_due();  // before the cycle, when the fewest offers are open
    Cycle cycle = allocator_.cycle(time);
    journal_.append(time, cycle);
    if (!all_at_once_) {
      journal_.commit();
    }
    return cycle;
  });
}

absl::Status JournalingAllocator::record_downtime(const Period& period) {
  return writing([&] {
    check_order(period.from);
    if (period.empty() || period.from < allocator_.now() || period.to > latest_time) {
      refuse("a downtime must end after it begins, and begin no earlier than the event before it");
    }
    journal_.append({period.from, Gap{period.to, std::string(Gap::downtime)}});
    down_since_ = period.from;
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::record(const BillingEntry& entry) {
  return writing([&] {
    journal_.record(entry);
    return absl::OkStatus();
  });
}

// The allocator checks the order of events and cycles. It never sees a downtime, so that is checked here.
void JournalingAllocator::check_order(Instant time) const {
  if (time < down_since_) {
    refuse("time runs backwards, from {} to {}", format_seconds(down_since_.time_since_epoch()),
           format_seconds(time.time_since_epoch()));
  }
}

absl::Status JournalingAllocator::sync() {
  return writing([&] {
    if (journal_.has_uncommitted()) {
      snapshot_if_due();
      journal_.commit();
    }
    all_at_once_ = false;
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::backup(const LedgerPath& folder) {
  if (absl::Status synced = sync(); !synced.ok()) {
    return synced;
  }
  return catching([&] {
    journal_.copy_to(folder);
    return absl::OkStatus();
  });
}

}  // namespace fairledger
