#include "ledger/history/provenance.h"

namespace fairledger {

Note gap_note(const Period& gap, std::string_view cause, const Zone& zone) {
  return about(gap, general_note(note_codes::gap, "There is a gap from {} to {}: {}.", zone.rfc3339(gap.from),
                                 zone.rfc3339(gap.to), cause));
}

Notes opening_notes(const Journal& journal) {
  Notes notes = journal.opening().simulated ? Notes{simulated_note()} : Notes();
  std::ranges::transform(journal.opening().notes, std::back_inserter(notes), kept_remark);
  return notes;
}

std::string_view history_word(const Opening& opening) {
  if (opening.kind == HistoryKind::observed) {
    return "observed";
  }
  return opening.simulated ? "simulated" : "decided";
}

ResourceChoice resource_choice(const Opening& opening, std::vector<Kind> chosen) {
  return {std::move(chosen), /*hides_details=*/opening.kind == HistoryKind::observed || opening.from_import};
}

Period decided_span(const Journal& journal) {
  Period span = Period::nothing();
  journal.scan({.from = 1, .with_offers = false}, [&](LedgerSize /*position*/, const Record& record) {
    if (record.is_history()) {
      span = {record.time, journal.last_time()};
    }
    return span.is_nothing();
  });
  return span;
}

}  // namespace fairledger
