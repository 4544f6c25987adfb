#include "ledger/history/unknown_ends.h"

#include "ledger/history/vocabulary.h"

namespace fairledger {
namespace {

// From when a running job was last seen until the time that it counts to. Nothing if it is still seen.
std::optional<Period> unseen_part(const ObservedHistory& history, const JobBlock& block, RowNumber first_row,
                                  std::size_t row) {
  const BatchEnd& batch =
      std::prev(std::ranges::upper_bound(history.imports(), first_row, {}, &ObservedHistory::Import::first_row))->batch;
  // These journal a running job once, and say so when it is gone.
  const bool is_watched = batch.collected_until || batch.pods != PodSource::none;
  const Instant end = history.run_of(block, first_row, row).to;
  Instant seen = history.seen_of(block, first_row, row);
  if (std::ranges::none_of(batch.files, [&](const BatchEnd::File& file) { return file.latest > seen; })) {
    seen = std::max(seen, batch.covers.to);
  }
  if (end != never) {
    return Period{is_watched ? end : std::min(seen, end), end};
  }
  const Period unseen{seen, history.span().to};
  return is_watched || unseen.length() < ObservedHistory::shortest_gap ? std::nullopt : std::optional(unseen);
}

}  // namespace

Note unknown_ends_note(const ObservedHistory& history, const Period& period) {
  Note note = counted_note(
      "unknown_end", capitalised(vocabulary_of(history).run) +
                         "s whose end is unknown, and that are no longer seen: {count} ({jobs}). They count {use} "
                         "here, which may be too much or too little. Import their ends.");
  history.for_each_block(period, [&](const JobBlock& block, RowNumber first_row) {
    const JobBlock::Texts& states = block.texts_of(&JobDetails::state);
    const auto is_in_doubt = [&](std::size_t row) {
      if (!history.standing()[first_row + row] || !block.has(JobBlock::has_start, row) ||
          block.has(JobBlock::unqueued, row)) {
        return false;
      }
      if (block.has(JobBlock::has_end, row)) {
        return block.has(JobBlock::from_kubernetes, row) && period.contains(block.run_of(row).to) &&
               states.value(JobBlock::at(states.numbers, row)) == lost_state;
      }
      const std::optional<Period> unseen = unseen_part(history, block, first_row, row);
      return unseen && unseen->from < period.to && unseen->to >= period.from;
    };
    block.for_each_job(is_in_doubt, [&](std::size_t row, const ObservedJob& job) {
      const Period run = history.run_of(block, first_row, row).clipped_to(period).clipped_to(history.span());
      Note::Part part{.role = history.nested(job.role, job.submit), .user = job.user, .jobs = {job.shown_id()}};
      part.use.add(job.resources, run.empty() ? Duration() : run.length());
      note.add(std::move(part));
    });
  });
  return note;
}

}  // namespace fairledger
