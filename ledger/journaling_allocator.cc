#include "ledger/journaling_allocator.h"

#include <algorithm>
#include <array>

#include "ledger/reexecution.h"

namespace fairledger {
namespace {

using Meaning = std::pair<Error::Kind, absl::StatusCode>;
constexpr std::array<Meaning, 4> meanings{{{Error::Kind::bad_input, absl::StatusCode::kInvalidArgument},
                                           {Error::Kind::damaged, absl::StatusCode::kDataLoss},
                                           {Error::Kind::environment, absl::StatusCode::kUnavailable},
                                           {Error::Kind::bug, absl::StatusCode::kInternal}}};

template <class Work>
auto catching(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const Error& error) {
    return absl::Status(std::ranges::find(meanings, error.kind(), &Meaning::first)->second, error.what());
  } catch (const std::exception& error) {
    return absl::UnavailableError(error.what());
  }
}

absl::Status status_of(const absl::Status& status) { return status; }
absl::Status status_of(const auto& result) { return result.status(); }

}  // namespace

void throw_unless_ok(const absl::Status& status) {
  if (!status.ok()) {
    const auto* const meaning = std::ranges::find(meanings, status.code(), &Meaning::second);
    throw Error(meaning == meanings.end() ? Error::Kind::bug : meaning->first, std::string(status.message()));
  }
}

JournalingAllocator::JournalingAllocator(Journal journal, Allocator allocator, bool all_at_once)
    : journal_(std::move(journal)),
      allocator_(std::move(allocator)),
      all_at_once_(all_at_once),
      down_since_(journal_.last_time()) {}

absl::StatusOr<JournalingAllocator> JournalingAllocator::open(const std::filesystem::path& folder,
                                                              const Options& options) {
  return catching([&]() -> absl::StatusOr<JournalingAllocator> {
    if (options.all_at_once || !Journal::exists(folder)) {
      Journal journal = Journal::create(folder, {HistoryKind::decided, options.simulated, options.notes});
      if (!options.all_at_once) {
        journal.commit();
      }
      return JournalingAllocator(std::move(journal), Allocator(), options.all_at_once);
    }
    Journal journal = Journal::write(folder);
    if (journal.opening().kind != HistoryKind::decided || journal.opening().simulated != options.simulated) {
      refuse("{} holds another kind of history: imported, simulated and real cycles never share a ledger",
             quote(folder.native()));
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

absl::StatusOr<Cycle> JournalingAllocator::cycle(Instant time) {
  return writing([&]() -> absl::StatusOr<Cycle> {
    check_order(time);
    // Before the cycle, when the fewest offers are open.
    if (journal_.wants_snapshot()) {
      journal_.append_snapshot(allocator_.state());
    }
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

// The allocator knows the times of events and cycles, and not that of a downtime.
void JournalingAllocator::check_order(Instant time) const {
  if (time < down_since_) {
    refuse("time runs backwards, from {} to {}", format_seconds(down_since_.time_since_epoch()),
           format_seconds(time.time_since_epoch()));
  }
}

absl::Status JournalingAllocator::sync() {
  return writing([&] {
    journal_.commit();
    all_at_once_ = false;
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::backup(const std::filesystem::path& folder) {
  if (absl::Status synced = sync(); !synced.ok()) {
    return synced;
  }
  return catching([&] {
    journal_.copy_to(folder);
    return absl::OkStatus();
  });
}

}  // namespace fairledger
