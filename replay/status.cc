#include "replay/status.h"

#include <algorithm>
#include <cmath>

#include "ledger/reexecution.h"
#include "replay/audit/feed.h"
#include "replay/nothing_recorded.h"

namespace fairledger {
namespace {

Resources named(const audit::Scene& scene, const audit::Vector& thousandths) {
  Resources amounts;
  for (std::size_t r = 0; r < scene.size(); ++r) {
    amounts += Resources{{scene.names()[r], Amount::thousandths(std::llround(thousandths[r]))}};
  }
  return amounts;
}

void add_shares(const Journal& journal, const Zone& zone, StatusReport& report) {
  const AuditQuery query{.zone = zone, .only_at_end = true};
  const std::unique_ptr<audit::Feed> feed = audit::feed_of(journal, query);
  audit::Scene scene(Level::role, feed->period, [&](const Period& /*instant*/) {
    scene.settle();
    report.cluster = named(scene, scene.capacity());
    for (const audit::Party* party : scene.active()) {
      report.roles.push_back({RoleId(party->name), named(scene, party->use), named(scene, party->offered),
                              named(scene, party->waiting), named(scene, party->entitled)});
    }
  });
  feed->play(scene, {}, {});
  std::ranges::sort(report.roles, {}, &StatusReport::Role::role);
  report.at = report.has_cycles ? feed->period.from : feed->period.to;
  report.notes = feed->caveats;
  std::ranges::copy(feed->notes, std::back_inserter(report.notes));
}

std::vector<StatusReport::RecentCycle> latest_cycles(const Journal& journal) {
  const std::uint64_t last = number(journal.cycles());
  const CycleNumber first{last - std::min<std::uint64_t>(last, StatusReport::most_cycles) + 1};
  std::vector<StatusReport::RecentCycle> cycles;
  journal.scan({.from = journal.seek(first)}, [&](LedgerSize /*position*/, const Record& record) {
    if (const auto* const cycle = std::get_if<Cycle>(&record.body); cycle != nullptr && cycle->number >= first) {
      Resources offered;
      std::ranges::for_each(cycle->offers, [&](const Offer& offer) { offered += offer.resources.by_name(); });
      cycles.insert(cycles.begin(),
                    {cycle->number, record.time, cycle->offers.size(), offered, cycle->timeouts.closed.size()});
    }
    return std::ssize(cycles) == 0 || cycles.front().number < journal.cycles();
  });
  return cycles;
}

void add_decisions(const Journal& journal, StatusReport& report) {
  AllocatorState state = allocator_at(journal, journal.head().size).state();
  report.offers_in_all = state.offers.size();
  std::ranges::sort(state.offers, {}, [](const AllocatorState::OpenOffer& open) { return open.offer.id; });
  state.offers.resize(std::min(state.offers.size(), StatusReport::most_offers));
  report.offers = std::move(state.offers);
  report.cycles = latest_cycles(journal);
  report.policy = state.policy;
  for (const Record& record : journal.policy_changes(StatusReport::most_changes)) {
    report.changes.push_back({record.time, std::get<PolicyChanged>(std::get<AppliedEvent>(record.body).event)});
  }
}

void add_observed_policy(const Journal& journal, StatusReport& report) {
  for (const auto& [time, event] : ObservedHistory(journal).setting()) {
    if (const auto* const changed = std::get_if<PolicyChanged>(&event)) {
      report.policy = report.policy.patched(changed->patch);
      report.changes.push_back({time, *changed});
    }
  }
  std::ranges::reverse(report.changes);
  report.changes.resize(std::min(report.changes.size(), StatusReport::most_changes));
}

}  // namespace

StatusReport report_status(const Journal& journal, const Zone& zone) {
  StatusReport report{.ledger = journal.head(), .has_cycles = journal.opening().kind == HistoryKind::decided};
  try {
    add_shares(journal, zone, report);
  } catch (const NothingRecorded&) {
    report.notes.emplace_back("The ledger holds no history yet.");
  }
  report.has_cycles ? add_decisions(journal, report) : add_observed_policy(journal, report);
  return report;
}

PolicyDocument last_observed_policy(const Journal& journal) {
  StatusReport report;
  add_observed_policy(journal, report);
  return report.policy;
}

}  // namespace fairledger
