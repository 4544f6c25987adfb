#include "ledger/history/provenance.h"

namespace fairledger {

std::vector<std::string> opening_notes(const Journal& journal) {
  std::vector<std::string> notes = journal.opening().notes;
  if (journal.opening().simulated) {
    notes.emplace(notes.begin(), simulated_note);
  }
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
