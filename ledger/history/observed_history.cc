#include "ledger/history/observed_history.h"

#include <algorithm>
#include <set>

namespace fairledger {
namespace {

// Every observed ledger starts from this policy, which is not journaled and so can never change. Most schedulers see
// their queue, and share among accounts and then users. A source that differs journals its own default.
PolicyChanged imported_policy() {
  return {PolicyDocument::parse(R"({"offers": {"chunk": "task"}, "fairness": {"levels": ["role", "user"]}})")};
}

// Dumps of adjoining periods never quite meet, since no job is submitted in the very last second.
constexpr Duration shortest_gap = std::chrono::hours(1);

void set_rows(std::vector<bool>& standing, const std::vector<BatchEnd::Rows>& ranges, bool counts) {
  for (const auto& [first, count] : ranges) {
    if (first > standing.size() || count > standing.size() - first) {
      report_damage("an import refers to rows that the ledger does not have");
    }
    std::fill_n(standing.begin() + static_cast<std::ptrdiff_t>(first), count, counts);
  }
}

JobBlock& jobs_in(Record& record, const ObservedHistory::Block& block) {
  auto* const jobs = std::get_if<JobBlock>(&record.body);
  if (jobs == nullptr || jobs->size() != block.entry.rows) {
    report_damage("record {} should hold {} jobs, and does not", block.entry.position, block.entry.rows);
  }
  return *jobs;
}

// Reads records from the last to the first. A recorder leaves many small imports, and a seek for each would be slow,
// so after small steps it reads a growing stretch at once.
class BackReader {
 public:
  explicit BackReader(const Journal& journal) : journal_(journal) {}

  Record at(LedgerSize position, bool is_small_step) {
    if (position < first_) {
      const LedgerSize length = is_small_step ? std::clamp<LedgerSize>(2 * stretch_.size(), 2, 1024) : 1;
      first_ = position + 1 - std::min(length, position + 1);
      stretch_.clear();
      journal_.scan({.from = first_, .to = position + 1}, [&](LedgerSize /*position*/, Record& record) {
        stretch_.push_back(std::holds_alternative<BatchEnd>(record.body) ? std::move(record) : Record());
        return true;
      });
    }
    return std::move(stretch_.at(position - first_));
  }

 private:
  const Journal& journal_;
  LedgerSize first_ = UINT64_MAX;
  std::vector<Record> stretch_;
};

}  // namespace

ObservedHistory::ObservedHistory(const Journal& journal) : journal_(journal) {
  std::vector<std::pair<BatchEnd, LedgerSize>> batches;
  BackReader reader(journal);
  for (LedgerSize size = journal.head().size; size > 1; size = batches.back().first.size_before) {
    Record last = reader.at(size - 1, /*is_small_step=*/!batches.empty() && batches.back().first.blocks.size() <= 1);
    auto* const batch = std::get_if<BatchEnd>(&last.body);
    if (batch == nullptr || batch->size_before >= size) {
      report_damage("record {} should close an import, and does not", size - 1);
    }
    batches.emplace_back(std::move(*batch), size);
  }
  std::ranges::reverse(batches);
  for (auto& [batch, size_after] : batches) {
    take(std::move(batch), size_after);
  }
  for (const Import& import : imports_) {
    if (import.voided_at) {
      std::erase_if(blocks_, [&](const Block& block) { return block.import == import.batch.import; });
    } else {
      add_span_and_accounts(import.batch);
    }
  }
}

void ObservedHistory::extend(BatchEnd batch, LedgerSize size_after) {
  expect(!batch.voids, "a history is read afresh after a void");
  add_span_and_accounts(batch);
  take(std::move(batch), size_after);
}

void ObservedHistory::add_span_and_accounts(const BatchEnd& batch) {
  span_.extend_to(batch.span);
  for (const RoleId& path : batch.accounts) {
    const RoleId account(path.text().substr(path.text().rfind('/') + 1));
    accounts_[account][batch.accounts_since] = path;
  }
}

void ObservedHistory::take(BatchEnd batch, LedgerSize size_after) {
  if (number(batch.import) == 0 || number(batch.import) > imports_.size() + (batch.voids ? 0 : 1)) {
    report_damage("record {} names import {}, which is out of turn", size_after - 1, number(batch.import));
  }
  for (const BatchEnd::BlockEntry& entry : batch.blocks) {
    blocks_.push_back({entry, standing_.size(), batch.import});
    standing_.resize(standing_.size() + std::min<std::size_t>(entry.rows, JobBlockBuilder::full_size), true);
  }
  set_rows(standing_, batch.retired, false);
  set_rows(standing_, batch.restored, true);
  if (batch.voids) {
    imports_[number(batch.import) - 1].voided_at = size_after;
  } else {
    imports_.push_back({std::move(batch), size_after});
  }
}

JobBlock ObservedHistory::load(const Block& block) const {
  Record record = journal_.at(block.entry.position);
  return std::move(jobs_in(record, block));
}

std::vector<Record> ObservedHistory::loose_records() const {
  std::vector<Record> records;
  for (const auto& [batch, size_after, voided_at] : imports_) {
    const LedgerSize after_blocks = batch.blocks.empty() ? batch.size_before : batch.blocks.back().position + 1;
    journal_.scan({.from = after_blocks, .to = voided_at ? 0 : size_after - 1},
                  [&](LedgerSize /*position*/, Record& record) {
                    records.push_back(std::move(record));
                    return true;
                  });
  }
  return records;
}

std::vector<std::pair<Period, std::string>> ObservedHistory::gaps() const {
  std::vector<Period> covered;
  for (const Import& import : imports_) {
    if (!import.voided_at && !import.batch.covers.is_nothing()) {
      covered.push_back(import.batch.covers);
    }
  }
  std::ranges::sort(covered, {}, &Period::from);
  std::vector<std::pair<Period, std::string>> gaps;
  for (std::size_t i = 1; i < covered.size(); ++i) {
    if (covered[i].from - covered[i - 1].to >= shortest_gap) {
      gaps.emplace_back(Period{covered[i - 1].to, covered[i].from}, "no import covers it");
    }
    covered[i].to = std::max(covered[i].to, covered[i - 1].to);
  }
  for (const Record& record : loose_records()) {
    if (const auto* const gap = std::get_if<Gap>(&record.body)) {
      gaps.emplace(gaps.begin(), Period{record.time, gap->until}, gap->reason);
    }
  }
  const auto ends_of = [](const auto& gap) { return std::pair(gap.first.from, gap.first.to); };
  std::ranges::stable_sort(gaps, {}, ends_of);
  gaps.erase(std::ranges::unique(gaps, {}, ends_of).begin(), gaps.end());
  return gaps;
}

std::vector<std::string> ObservedHistory::notes(const Period& period, const Zone& zone) const {
  std::vector<std::string> notes;
  for (const auto& [gap, reason] : gaps()) {
    if (!gap.clipped_to(period).empty()) {
      notes.push_back(fmt::format("There is a gap: no import covers {} to {}, so jobs of that time may be missing.",
                                  zone.rfc3339(gap.from), zone.rfc3339(gap.to)));
    }
  }
  std::set<std::string_view> said;
  for (const Import& import : imports_) {
    for (const std::string& note : import.batch.notes) {
      if (!import.voided_at && said.insert(note).second) {
        notes.push_back(imports_.size() == 1 ? note : fmt::format("Import {}: {}", number(import.batch.import), note));
      }
    }
  }
  return notes;
}

std::vector<TimedEvent> ObservedHistory::config_changes() const {
  std::vector<TimedEvent> events{{Instant(), imported_policy()}};
  for (Record& record : loose_records()) {
    if (auto* const applied = std::get_if<AppliedEvent>(&record.body)) {
      events.push_back({record.time, std::move(applied->event)});
    }
  }
  return normalised(std::move(events));
}

RoleId ObservedHistory::nested(const RoleId& role, Instant submitted) const {
  const auto places = accounts_.find(role);
  if (places == accounts_.end()) {
    return role;
  }
  const auto after = places->second.upper_bound(submitted);
  return after == places->second.begin() ? role : std::prev(after)->second;
}

std::vector<Instant> ObservedHistory::account_changes() const {
  std::vector<Instant> times;
  for (const Import& import : imports_) {
    if (!import.voided_at && !import.batch.accounts.empty()) {
      times.push_back(import.batch.accounts_since);
    }
  }
  std::ranges::sort(times);
  return times;
}

void ObservedHistory::for_each_block(const Period& period, const std::function<void(const JobBlock&, RowNumber)>& visit,
                                     const Progress& progress) const {
  const auto touches = [&](const Block& block) {
    return block.entry.span.from < period.to && block.entry.span.to >= period.from;
  };
  // Blocks that lie together are read in one scan.
  for (auto next = std::ranges::find_if(blocks_, touches); next != blocks_.end();
       next = std::find_if(next, blocks_.end(), touches)) {
    const auto end = std::find_if_not(next, blocks_.end(), touches);
    journal_.scan({.from = next->entry.position, .to = std::prev(end)->entry.position + 1},
                  [&](LedgerSize position, Record& record) {
                    if (position == next->entry.position) {
                      visit(jobs_in(record, *next), next->first_row);
                      if (progress) {
                        progress(static_cast<double>(next->first_row) / static_cast<double>(standing_.size()));
                      }
                      ++next;
                    }
                    return next != end;
                  });
    if (next != end) {
      report_damage("an import lists its blocks out of order");
    }
  }
}

void ObservedHistory::for_each_job(const Period& period, const std::function<void(ObservedJob&)>& visit,
                                   const Progress& progress) const {
  const auto visit_block = [&](const JobBlock& block, RowNumber row) {
    for (ObservedJob& job : block.jobs()) {
      if (standing_[row++]) {
        job.role = nested(job.role, job.submit);
        visit(job);
      }
    }
  };
  for_each_block(period, visit_block, progress);
}

std::vector<TimedEvent> normalised(std::vector<TimedEvent> config_changes) {
  std::ranges::stable_sort(config_changes, {}, &TimedEvent::time);
  std::map<AgentId, Resources> present;
  std::vector<TimedEvent> kept;
  for (auto& [time, event] : config_changes) {
    if (const auto* const added = std::get_if<AgentAdded>(&event)) {
      const auto [agent, is_new] = present.try_emplace(added->agent, added->resources);
      if (!is_new) {
        if (agent->second == added->resources) {
          continue;
        }
        agent->second = added->resources;
        event = AgentUpdated{agent->first, agent->second};
      }
    } else if (const auto* const updated = std::get_if<AgentUpdated>(&event)) {
      if (!present.contains(updated->agent)) {
        continue;
      }
      present[updated->agent] = updated->resources.value_or(present[updated->agent]);
    } else if (const auto* const removed = std::get_if<AgentRemoved>(&event);
               removed != nullptr && present.erase(removed->agent) == 0) {
      continue;
    }
    kept.push_back({time, std::move(event)});
  }
  return kept;
}

}  // namespace fairledger
