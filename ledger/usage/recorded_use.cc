#include "ledger/usage/recorded_use.h"

#include "ledger/history/provenance.h"
#include "ledger/history/unsettled.h"

namespace fairledger {

RecordedUse::RecordedUse(const Journal& journal, LedgerSize size)
    : journal_(journal), size_(std::min(size, journal.head().size)) {
  if (journal.opening().kind == HistoryKind::observed) {
    span_ = history_.emplace(journal, size_).span();
    return;
  }
  span_ = decided_span(journal);
  if (size_ < journal.head().size) {
    span_.to = journal.at(size_ - 1).time;
    span_ = span_.is_nothing() ? Period::nothing() : span_;
  }
}

std::vector<RoleId> RecordedUse::paths_of(const RoleId& role) const {
  std::vector<RoleId> paths = history_ ? history_->paths_of(role) : std::vector<RoleId>();
  paths.push_back(role);
  return paths;
}

// A daemon that runs while its cluster is away journals that in parts, which are joined here. The part that reaches
// into the scan began at the last record before it, or shortly before that.
std::vector<Period> RecordedUse::downtimes_in(const Period& period) const {
  const LedgerSize first = journal_.seek(std::max(period.from, span_.from) - ObservedHistory::shortest_gap);
  constexpr Duration longest_seam = std::chrono::seconds(1);
  std::vector<Period> downtimes;
  journal_.scan({.from = first - std::min<LedgerSize>(first, 16), .to = size_, .with_offers = false},
                [&](LedgerSize /*position*/, const Record& record) {
                  const auto* const gap = std::get_if<Gap>(&record.body);
                  if (gap != nullptr && !downtimes.empty() && record.time - downtimes.back().to < longest_seam) {
                    downtimes.back().to = gap->until;
                  } else if (gap != nullptr) {
                    downtimes.push_back({record.time, gap->until});
                  }
                  return record.time < period.to;
                });
  return downtimes;
}

Notes RecordedUse::gaps_in(const Period& period, const Zone& zone) const {
  if (period.clipped_to(span_).empty()) {
    return {about(period, general_note(note_codes::gap, "There is a gap: the record has nothing from {} to {}.",
                                       zone.rfc3339(period.from), zone.rfc3339(period.to)))};
  }
  Notes notes;
  const auto add = [&](const Period& gap, std::string_view cause) {
    if (const Period part = gap.clipped_to(period); !part.empty()) {
      notes.push_back(gap_note(part, cause, zone));
    }
  };
  if (history_) {
    std::ranges::for_each(history_->gaps(), [&](const auto& gap) { add(gap.first, "no import covers it"); });
    add_notes(notes, set_aside_notes(*history_, period, zone));
  }
  for (const Period& downtime : history_ ? std::vector<Period>() : downtimes_in(period)) {
    if (downtime.length() >= ObservedHistory::shortest_gap) {
      add(downtime, "the allocator was down, so tasks that began or ended then may be miscounted");
    }
  }
  if (period.to - span_.to >= ObservedHistory::shortest_gap) {
    add({span_.to, period.to}, "the record has not got that far");
  }
  return notes;
}

void RecordedUse::add_to(UsageTally& tally, UsageReport& report, const Progress& progress,
                         const JobChoice& jobs) const {
  if (history_) {
    add_observed_usage(*history_, jobs, tally, report, progress);
  } else {
    add_decided_usage(journal_, size_, jobs, tally, report, progress);
  }
}

UsageReport RecordedUse::itemised(const UsageQuery& query, const std::vector<Instant>& cuts, const Progress& progress,
                                  const JobChoice& jobs) const {
  UsageReport report{.query = query, .period = query.period.clipped_to(span_)};
  if (!report.period.empty()) {
    UsageTally tally(query, report.period, paths_of(query.role));
    tally.itemise(cuts);
    add_to(tally, report, progress, jobs);
    report.rows = tally.rows();
  }
  return report;
}

}  // namespace fairledger
