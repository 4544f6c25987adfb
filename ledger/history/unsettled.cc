#include "ledger/history/unsettled.h"

#include <fmt/format.h>

#include <set>

namespace fairledger {

std::vector<SetAsideEntry> set_aside_in(const ObservedHistory& history) {
  std::vector<SetAsideEntry> entries;
  std::set<BatchEnd::SetAsideId> settled;
  for (const ObservedHistory::Import& import : history.imports()) {
    if (!import.voided_at) {
      for (std::uint32_t index = 0; const SetAside& item : import.batch.set_aside) {
        entries.push_back({{import.batch.import, index++}, item});
      }
      settled.insert(import.batch.settles.begin(), import.batch.settles.end());
    }
  }
  std::ranges::for_each(entries, [&](SetAsideEntry& entry) { entry.is_settled = settled.contains(entry.id); });
  return entries;
}

std::vector<SetAside> unsettled_in(const ObservedHistory& history, const Period& period) {
  std::vector<SetAside> items;
  for (auto& [id, item, is_settled] : set_aside_in(history)) {
    if (!is_settled && item.period.from < period.to &&
        (item.period.to > period.from || period.contains(item.period.from))) {
      item.role = history.nested(item.role, item.period.from);
      items.push_back(std::move(item));
    }
  }
  return items;
}

Notes set_aside_notes(const ObservedHistory& history, const Period& period, const Zone& zone) {
  return set_aside_notes(unsettled_in(history, period), zone);
}

Notes set_aside_notes(const std::vector<SetAside>& items, const Zone& zone) {
  Note unread = counted_note(note_codes::set_aside,
                             "Rows or settings that are set aside, since they could not be read, and so missing here: "
                             "{count}. They are {details}.");
  Period backlog = Period::nothing();
  for (const SetAside& item : items) {
    if (item.kind == SetAside::Kind::backlog) {
      backlog.extend_to(item.period);
      continue;
    }
    const bool names_a_job = item.kind == SetAside::Kind::job && !item.name.empty();
    unread.add(
        {.role = item.role,
         .user = item.user,
         .jobs = names_a_job ? std::vector{JobId(item.name)} : std::vector<JobId>(),
         .details = {item.name.empty() ? fmt::format("a line about {}s ({})", to_text(item.kind), item.cause)
                                       : fmt::format("{} {} ({})", to_text(item.kind), quote(item.name), item.cause)}});
  }
  Notes notes;
  add_note(notes, std::move(unread));
  if (!backlog.is_nothing()) {
    notes.push_back(general_note(
        note_codes::gap,
        "There is a gap: slurmctld had a backlog for slurmdbd, so jobs {}up to {} may be missing. A later collection "
        "fetches them.",
        backlog.from == Period().from ? "" : fmt::format("from {} ", zone.rfc3339(backlog.from)),
        zone.rfc3339(backlog.to)));
  }
  return notes;
}

}  // namespace fairledger
