#include "ledger/provenance.h"

namespace fairledger {

std::vector<std::string> opening_notes(const Journal& journal) {
  std::vector<std::string> notes = journal.opening().notes;
  if (journal.opening().simulated) {
    notes.emplace(notes.begin(), simulated_note);
  }
  return notes;
}

std::string_view history_word(const Opening& opening) {
  return opening.kind == HistoryKind::observed ? "observed" : opening.simulated ? "simulated" : "decided";
}

Period decided_span(const Journal& journal) {
  return journal.head().size > 1 ? Period{journal.at(1).time, journal.last_time()} : Period::nothing();
}

}  // namespace fairledger
