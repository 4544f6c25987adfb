#include "replay/shares/totals.h"

namespace fairledger::audit {

ResourceTime Totals::named(const ShareTracker& tracker) const {
  ResourceTime totals;
  for (std::size_t r = 0; r < totals_.size(); ++r) {
    totals.add(tracker.names()[r], totals_[r]);
  }
  return totals;
}

void PartyTotals::close(std::size_t party, Instant end) {
  Row& row = rows_[party];
  const Duration length = end - std::exchange(open_[party].since, end);
  for (std::size_t r = 0; r < open_[party].used_and_entitled.size(); ++r) {
    const auto [used, entitled] = open_[party].used_and_entitled[r];
    row.used.add(r, used, length);
    row.entitled.add(r, entitled, length);
    (entitled > used ? row.shortfall : row.excess).add(r, entitled > used ? entitled - used : used - entitled, length);
  }
}

void PartyTotals::see(const ShareTracker& tracker, const Period& stretch) {
  rows_.resize(tracker.parties().size());
  open_.resize(rows_.size());
  for (const Party* party : tracker.changed()) {
    close(party->index, stretch.from);
    auto& amounts = open_[party->index].used_and_entitled;
    amounts.resize(tracker.size());
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      amounts[r] = {party->use.exact(r), party->exact_entitled(r)};
    }
  }
  seen_to_ = stretch.to;
}

std::vector<PartyTotals::Row> PartyTotals::finish() {
  for (std::size_t party = 0; party < rows_.size(); ++party) {
    close(party, seen_to_);
  }
  return std::move(rows_);
}

}  // namespace fairledger::audit
