#include "ledger/proof/reexecution.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/resource_text.h"
#include "ledger/text/time_text.h"

namespace fairledger {
namespace {

std::string details(const Offer& offer) {
  std::string text = fmt::format(" ({} chunks, stage {}, bound by {}, share {}/{}", offer.chunks, to_text(offer.stage),
                                 to_text(offer.bound), offer.share_before.numerator, offer.share_before.denominator);
  for (const auto& [job, count, partition] : offer.jobs) {
    text += fmt::format(", {} tasks of job {}", count, quote(job));
  }
  return text + ")";
}

std::string difference(const Cycle& recorded, const Cycle& made) {
  if (recorded.number != made.number) {
    return fmt::format("it follows cycle {}", number(made.number) - 1);
  }
  if (recorded.timeouts != made.timeouts) {
    return recorded.timeouts.preempted == made.timeouts.preempted ? "other offers time out than were recorded"
                                                                  : "other jobs are preempted than were recorded";
  }
  if (recorded.offers == made.offers) {
    return "other starts are planned than were recorded";
  }
  const auto [in_record, in_rerun] = std::ranges::mismatch(recorded.offers, made.offers);
  const bool both = in_record != recorded.offers.end() && in_rerun != made.offers.end();
  const bool look_alike = both && describe(*in_record) == describe(*in_rerun);
  const auto text = [&](auto offer, const Cycle& cycle) {
    return offer == cycle.offers.end() ? "no further offer" : describe(*offer) + (look_alike ? details(*offer) : "");
  };
  return fmt::format("the record has {}, but its inputs give {}", text(in_record, recorded), text(in_rerun, made));
}

}  // namespace

std::string describe(const Offer& offer) {
  std::vector<std::string> frameworks;
  for (const FrameworkId& framework : offer.frameworks) {
    frameworks.push_back(quote(framework));
  }
  return fmt::format("offer {} of {} on agent {} to {} in role {}{}", number(offer.id), to_text(offer.resources),
                     quote(offer.agent), fmt::join(frameworks, " and "), quote(offer.role),
                     offer.user.empty() ? "" : " for user " + quote(offer.user));
}

std::optional<std::string> reexecute(Allocator& allocator, const Record& record) {
  if (const auto* const opening = std::get_if<Opening>(&record.body)) {
    check_rules_known(opening->versions);
    allocator.follow_rules(opening->versions.rules);
  } else if (const auto* const upgrade = std::get_if<Upgrade>(&record.body)) {
    check_rules_known(upgrade->versions);
    allocator.follow_rules(upgrade->versions.rules);
  }
  try {
    if (const auto* applied = std::get_if<AppliedEvent>(&record.body)) {
      if (allocator.apply(record.time, applied->event) != applied->effects) {
        return fmt::format("the event at {} has other effects than were recorded", to_rfc3339(record.time));
      }
    } else if (const auto* recorded = std::get_if<Cycle>(&record.body)) {
      if (const Cycle made = allocator.cycle(record.time, nullptr, CycleLimit::to_repeat(recorded->cut_after));
          made != *recorded) {
        return fmt::format("cycle {} at {}: {}", number(recorded->number), to_rfc3339(record.time),
                           difference(*recorded, made));
      }
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input) {
      throw;
    }
    return fmt::format("what was recorded at {} is refused: {}", to_rfc3339(record.time), error.what());
  }
  return std::nullopt;
}

void reexecute_or_throw(Allocator& allocator, LedgerSize position, const Record& record) {
  if (const std::optional<std::string> differs = reexecute(allocator, record)) {
    report_damage("{} (record {})", *differs, position);
  }
}

Allocator allocator_at(const Journal& journal, LedgerSize size) {
  check_rules_known(journal.versions());
  const auto snapshot = journal.snapshot_before(size).value_or(std::pair(LedgerSize(), AllocatorState()));
  try {
    return on_stored_data([&] { return allocator_at(journal, size, snapshot.first, snapshot.second); });
  } catch (const Error& error) {
    if (snapshot.first == 0 || error.kind() != Error::Kind::damaged) {
      throw;
    }
    report_damage("{}. If `verify` blames the snapshot at size {}, {}", error.what(), snapshot.first, rebuild_advice);
  }
}

Allocator allocator_at(const Journal& journal, LedgerSize size, LedgerSize known_size, const AllocatorState& known) {
  Allocator allocator(known);
  journal.scan({.from = known_size, .to = size}, [&](LedgerSize position, const Record& record) {
    reexecute_or_throw(allocator, position, record);
    return true;
  });
  return allocator;
}

void rebuild(const Journal& journal, const LedgerPath& folder, const Progress& progress) {
  Allocator allocator;
  const auto follow = [&](LedgerSize position, const Record& record, Journal& copy) {
    reexecute_or_throw(allocator, position, record);
    if (copy.wants_snapshot()) {
      copy.append_snapshot(allocator.state());
    }
  };
  journal.rebuild_in(folder, journal.opening().kind == HistoryKind::decided ? follow : Journal::Follow(), progress);
}

}  // namespace fairledger
