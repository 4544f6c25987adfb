#include "ledger/journaling_allocator.h"

#include <algorithm>
#include <map>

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

// Passes on what each event caused. The events before one that is refused stay applied.
void apply_in_turn(Allocator& allocator, Instant time, const JournalingAllocator::Batch& batch, auto take) {
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    try {
      take(allocator.apply(time, batch.events[index]));
    } catch (const Error& error) {
      throw error.at(batch.place_of(index));
    }
  }
}

std::map<AgentId, Resources> by_agent(const std::vector<AgentAdded>& agents) {
  std::map<AgentId, Resources> totals;
  std::ranges::for_each(agents, [&](const AgentAdded& each) { totals.emplace(each.agent, each.resources); });
  return totals;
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
      not_before_(journal_.last_time()),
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
    allocator.follow_rules(rules_version);  // the journal says so before its next record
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
  if (batch.events.size() > 1) {
    Allocator trial = allocator_.excerpt_for(batch.events);
    apply_in_turn(trial, time, batch, [](const Effects& /*ignored*/) {});
  }
  std::vector<Effects> effects;
  effects.reserve(batch.events.size());
  try {
    apply_in_turn(allocator_, time, batch, [&](Effects each) { effects.push_back(std::move(each)); });
  } catch (const Error&) {
    if (!effects.empty()) {  // a trial misses only the limits on the number of agents and on their overdraft
      journal_.commit();
      allocator_ = allocator_at(journal_, head().size);
      allocator_.follow_rules(rules_version);
    }
    throw;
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
  }
}

absl::StatusOr<Cycle> JournalingAllocator::cycle(Instant time, CycleLimit limit) {
  return writing([&]() -> absl::StatusOr<Cycle> {
    check_order(time);
    snapshot_if_due();  // before the cycle, when the fewest offers are open
    Cycle cycle = allocator_.cycle(time, nullptr, limit);
    journal_.append(time, cycle);
    if (!all_at_once_) {
      journal_.commit();
    }
    return cycle;
  });
}

absl::Status JournalingAllocator::tick(Instant time) {
  return writing([&] {
    check_order(time);
    if (time < allocator_.now() || time > latest_time) {
      refuse("a tick must be no earlier than the event before it");
    }
    journal_.append({time, Tick()});
    not_before_ = time;
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::meter(Instant time, const Metered& metered) {
  return writing([&] {
    check_order(time);
    if (time < allocator_.now() || time > latest_time || metered.from < earliest_time || metered.from > time) {
      refuse("a task is metered no earlier than the event before, and from a time that has passed");
    }
    if (!allocator_.has_task(metered.task)) {
      refuse("unknown task {}: it was never launched, or has ended", quote(metered.task));
    }
    journal_.append({time, metered});
    not_before_ = time;
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::follow_list(Instant time, const std::vector<AgentAdded>& agents) {
  return writing([&] {
    journal_.commit();
    const std::map<AgentId, Resources> before = by_agent(journal_.listed_agents().agents);
    const std::map<AgentId, Resources> listed = by_agent(agents);
    if (before == listed) {
      return absl::OkStatus();
    }
    Batch changes;
    for (const auto& [agent, total] : before) {
      if (!listed.contains(agent) && allocator_.has_agent(agent)) {
        changes.events.emplace_back(AgentRemoved{agent});
      }
    }
    for (const auto& [agent, total] : agents) {
      if (const auto earlier = before.find(agent); earlier == before.end() || earlier->second != total) {
        changes.events.push_back(allocator_.has_agent(agent) ? Event(AgentUpdated{agent, total})
                                                             : AgentAdded{agent, total});
      }
    }
    if (!changes.events.empty()) {
      value_or_throw(apply_all(time, changes));
    }
    journal_.append(ListedAgents{agents});
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::record_downtime(const Period& period) {
  return writing([&] {
    check_order(period.from);
    if (period.empty() || period.from < allocator_.now() || period.to > latest_time) {
      refuse("a downtime must end after it begins, and begin no earlier than the event before it");
    }
    journal_.append({period.from, Gap{period.to, std::string(Gap::downtime)}});
    not_before_ = period.from;
    return absl::OkStatus();
  });
}

absl::Status JournalingAllocator::record(const BillingEntry& entry) {
  return writing([&] {
    journal_.record(entry);
    return absl::OkStatus();
  });
}

// The allocator checks the order of events and cycles. It never sees a downtime or a tick, so those are checked here.
void JournalingAllocator::check_order(Instant time) const {
  if (time < not_before_) {
    refuse("time runs backwards, from {} to {}", format_seconds(not_before_.time_since_epoch()),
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
