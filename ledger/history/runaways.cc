#include "ledger/history/runaways.h"

#include <fmt/format.h>

#include <span>

#include "ledger/text/amount_text.h"

namespace fairledger {
namespace {

struct OpenRun {
  RowNumber row;
  Instant submit;
  Instant start;
  Runaway bound;
};

std::vector<OpenRun> open_runs(const ObservedHistory& history) {
  std::vector<OpenRun> runs;
  history.for_each_block({.from = latest_time + Duration(1)}, [&](const JobBlock& block, RowNumber first_row) {
    const auto is_running = [&](std::size_t row) {
      return history.standing()[first_row + row] && block.has(JobBlock::has_start, row) &&
             !block.has(JobBlock::has_end, row) && !block.has(JobBlock::unqueued, row);
    };
    block.for_each_job(is_running, [&](std::size_t row, const ObservedJob& job) {
      const bool has_limit = job.time_limit.value_or(Duration()) > Duration::zero();
      const Instant limit = has_limit ? *job.start + *job.time_limit + job.suspended : never;
      // A table may use one id for jobs that run side by side, and Slurm never does.
      const Instant submit = job.tasks == 0 ? job.submit : never;
      runs.push_back(
          {first_row + row, submit, *job.start, {job.job, std::min(limit, history.span().to), job.resources}});
    });
  });
  return runs;
}

void end_at_later_runs(const ObservedHistory& history, std::vector<OpenRun>& runs) {
  absl::flat_hash_map<std::string_view, std::vector<OpenRun*>> by_id;
  Period searched = Period::nothing();
  for (OpenRun& run : runs) {
    if (run.submit != never) {
      by_id[run.bound.job.text()].push_back(&run);
      searched.extend_to(Period{run.submit, run.bound.end});
    }
  }
  history.for_each_block(searched, [&](const JobBlock& block, RowNumber first_row) {
    block.for_each_id([&](std::size_t row, std::string_view id, std::string_view /*alias*/) {
      const auto found = by_id.find(id);
      if (found == by_id.end() || !history.standing()[first_row + row]) {
        return;
      }
      for (OpenRun* run : found->second) {
        if (block.submit_of(row) > run->submit) {
          run->bound.end = std::min(run->bound.end, std::max(block.submit_of(row), run->start));
        }
      }
    });
  });
}

}  // namespace

Runaways find_runaways(const ObservedHistory& history) {
  std::vector<OpenRun> runs = open_runs(history);
  end_at_later_runs(history, runs);
  Runaways runaways;
  for (OpenRun& run : runs) {
    if (run.bound.end < history.span().to) {
      runaways.emplace(run.row, std::move(run.bound));
    }
  }
  return runaways;
}

std::optional<std::string> runaway_note(const ObservedHistory& history, const Period& period) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> names;
  ResourceTime at_stake;
  for (const auto& [row, runaway] : history.runaways()) {
    if (const Period rest = Period{runaway.end, history.span().to}.clipped_to(period); !rest.empty()) {
      names.push_back(quote(runaway.job));
      at_stake.add(runaway.resources, rest.length());
    }
  }
  if (names.empty()) {
    return std::nullopt;
  }
  std::ranges::sort(names);
  return fmt::format(
      "Runaway jobs, which were last seen running and are counted only to their time limit or their next run: {} "
      "({}{}). Had they gone on, they would add {}. Import a later dump that ends them; `sacctmgr show runawayjobs` "
      "lists those that Slurm has lost.",
      names.size(), fmt::join(std::span(names).first(std::min(names.size(), most_named)), ", "),
      names.size() > most_named ? ", ..." : "", describe(at_stake));
}

}  // namespace fairledger
