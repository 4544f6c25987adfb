#include "ledger/usage/billing/record_changes.h"

#include <absl/hash/hash.h>
#include <fmt/format.h>

#include <set>

namespace fairledger {
namespace {

enum class ChangeCause : std::uint8_t { late, amended, voided, moved, still_running };

// A row that bills differently in one history than in the other.
struct ChangedRow {
  RoleId role;
  UserId user;
  JobId known_as;
  std::size_t billed = 0;  // a hash of all that its lines depend on
  ChangeCause cause = ChangeCause::amended;
};
using ChangedRows = absl::flat_hash_map<std::pair<JobId, Instant::rep>, ChangedRow>;

std::vector<bool> counting_rows(const ObservedHistory& history, std::size_t rows) {
  std::vector<bool> counts(rows);
  for (const ObservedHistory::Block& block : history.blocks()) {
    for (RowNumber row = block.first_row; row < block.first_row + block.entry.rows; ++row) {
      counts[row] = history.standing()[row];
    }
  }
  return counts;
}

// One of the two histories.
struct ComparedHistory {
  Period run_of(const JobBlock& block, RowNumber first_row, std::size_t row, const Period& period) const {
    return history.run_of(block, first_row, row).clipped_to(period).clipped_to({.to = history.span().to});
  }
  RoleId role_of(const JobBlock& block, std::size_t row) const {
    return history.nested(RoleId(block.name(JobBlock::role, row)), block.submit_of(row));
  }

  const ObservedHistory& history;
  const std::vector<bool>& counts;
  bool goes_by_state;
};

// `cause_of` is for a row that the other history does not count.
ChangedRows changed_rows(const ComparedHistory& own, const ComparedHistory& other, const Period& period,
                         const std::function<ChangeCause(RowNumber, const ObservedJob&)>& cause_of) {
  ChangedRows changed;
  own.history.for_each_block(period, [&](const JobBlock& block, RowNumber first_row) {
    const auto has_moved = [&](std::size_t row) { return own.role_of(block, row) != other.role_of(block, row); };
    const auto differs = [&](std::size_t row) {
      if (!own.counts[first_row + row] || !block.has(JobBlock::has_start, row)) {
        return false;
      }
      const Period run = own.run_of(block, first_row, row, period);
      return !run.empty() &&
             (!other.counts[first_row + row] || has_moved(row) || run != other.run_of(block, first_row, row, period));
    };
    block.for_each_job(differs, [&](std::size_t row, const ObservedJob& job) {
      const RoleId role = own.role_of(block, row);
      const Period run = own.run_of(block, first_row, row, period);
      const std::size_t billed =
          absl::HashOf(role, job.user, job.details.partition, job.details.qos, job.all_resources(),
                       run.length().count(), job.suspended.count(), own.goes_by_state ? job.details.state : Name());
      const ChangeCause if_in_both = has_moved(row) ? ChangeCause::moved : ChangeCause::still_running;
      changed[{job.job, job.submit.time_since_epoch().count()}] = {
          role, job.user, job.shown_id(), billed,
          other.counts[first_row + row] ? if_in_both : cause_of(first_row + row, job)};
    });
  });
  return changed;
}

bool is_voided(const ObservedHistory& history, RowNumber row) {
  const auto after = std::ranges::upper_bound(history.imports(), row, {}, &ObservedHistory::Import::first_row);
  return after != history.imports().begin() && std::prev(after)->voided_at;
}

std::string cause_text(ChangeCause cause, const std::set<JobId>& jobs) {
  constexpr std::size_t most_named = 3;
  constexpr std::array<std::string_view, 5> forms{"late job{} {}", "amended job{} {}",
                                                  "a void of the import of job{} {}", "a moved account, with job{} {}",
                                                  "job{} {}, still running when the month was billed"};
  std::vector<std::string> names;
  for (auto job = jobs.begin(); job != jobs.end() && names.size() < most_named; ++job) {
    names.push_back(quote(*job));
  }
  const std::string more = jobs.size() > most_named ? fmt::format(" and {} more", jobs.size() - most_named) : "";
  return fmt::format(fmt::runtime(forms.at(static_cast<std::size_t>(cause))), jobs.size() == 1 ? "" : "s",
                     fmt::to_string(fmt::join(names, ", ")) + more);
}

bool ends_differ_before(const Runaways& own, const Runaways& other, Instant time) {
  return std::ranges::any_of(own, [&](const auto& entry) {
    const auto found = other.find(entry.first);
    return entry.second.end < time && (found == other.end() || found->second.end != entry.second.end);
  });
}

}  // namespace

RecordChanges::RecordChanges(const RecordedUse& now, LedgerSize earlier) : now_(now), before_(now.journal(), earlier) {
  if (now.history() != nullptr) {
    counts_now_ = counting_rows(*now.history(), now.history()->standing().size());
    counted_before_ = counting_rows(*before_.history(), counts_now_.size());
  }
}

bool RecordChanges::may_touch(const Period& period, const Rates& rates) const {
  if (before_.span().clipped_to(period) != now_.span().clipped_to(period)) {
    return true;
  }
  if (now_.history() == nullptr) {
    bool is_touched = rates.go_by_state();  // a task may have ended since
    now_.journal().scan({.from = before_.size(), .to = now_.size(), .with_offers = false},
                        [&](LedgerSize /*position*/, const Record& record) {
                          const auto* const metered = std::get_if<Metered>(&record.body);
                          is_touched |= metered != nullptr && metered->from < period.to;
                          return !is_touched;
                        });
    return is_touched;
  }
  if (std::ranges::any_of(rates.entries, &RateEntry::goes_by_node)) {
    return true;  // its nodes may have been imported since
  }
  const ObservedHistory& now = *now_.history();
  const ObservedHistory& before = *before_.history();
  const auto moves_accounts = [&](const ObservedHistory::Import& import) {
    return !import.batch.accounts.empty() && import.voided_at.value_or(import.size_after) > before_.size();
  };
  const auto has_changed_rows = [&](const ObservedHistory& history) {
    return std::ranges::any_of(history.blocks(), [&](const ObservedHistory::Block& block) {
      const auto first = static_cast<std::ptrdiff_t>(block.first_row);
      return block.entry.span.from < period.to && history.reach_of(block) >= period.from &&
             !std::equal(counts_now_.begin() + first, counts_now_.begin() + first + block.entry.rows,
                         counted_before_.begin() + first);
    });
  };
  return now.spellings() != before.spellings() || std::ranges::any_of(now.imports(), moves_accounts) ||
         has_changed_rows(now) || has_changed_rows(before) ||
         ends_differ_before(now.runaways(), before.runaways(), period.to) ||
         ends_differ_before(before.runaways(), now.runaways(), period.to);
}

RecordChanges::Causes RecordChanges::causes_in(const Period& period, const Rates& rates) const {
  if (now_.history() == nullptr) {
    return {};
  }
  const ComparedHistory now{*now_.history(), counts_now_, rates.go_by_state()};
  const ComparedHistory before{*before_.history(), counted_before_, rates.go_by_state()};
  ChangedRows gone = changed_rows(before, now, period, [&](RowNumber row, const ObservedJob& job) {
    if (is_voided(now.history, row)) {
      return ChangeCause::voided;
    }
    return job.end ? ChangeCause::amended : ChangeCause::still_running;
  });
  ChangedRows come = changed_rows(now, before, period, [&](RowNumber row, const ObservedJob& /*job*/) {
    return row < before.history.standing().size() ? ChangeCause::voided : ChangeCause::late;
  });
  std::map<std::pair<RoleId, UserId>, std::map<ChangeCause, std::set<JobId>>> jobs;
  for (auto& [key, row] : come) {
    const auto earlier = gone.find(key);
    if (earlier != gone.end() && earlier->second.billed == row.billed) {
      gone.erase(earlier);
    } else {
      jobs[{row.role, row.user}][earlier == gone.end() ? row.cause : earlier->second.cause].insert(row.known_as);
    }
  }
  for (const auto& [key, row] : gone) {
    jobs[{row.role, row.user}][row.cause].insert(row.known_as);
  }
  Causes causes;
  for (const auto& [payer, by_cause] : jobs) {
    std::vector<std::string> texts;
    std::ranges::for_each(by_cause, [&](const auto& each) { texts.push_back(cause_text(each.first, each.second)); });
    causes[payer] = fmt::to_string(fmt::join(texts, "; "));
  }
  return causes;
}

}  // namespace fairledger
