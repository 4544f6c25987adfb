#include "ledger/history/observed_history.h"

#include <algorithm>
#include <set>
#include <span>

#include "allocator/role_path.h"
#include "ledger/history/imports.h"
#include "ledger/history/job_arrays.h"
#include "ledger/history/registered_cluster.h"
#include "ledger/history/runaways.h"
#include "ledger/history/unknown_amounts.h"
#include "ledger/history/unsettled.h"

namespace fairledger {
namespace {

// Every observed ledger starts from this policy, which is not journaled and so can never change. Most schedulers see
// their queue, and share among accounts and then users. A source that differs journals its own default.
PolicyChanged imported_policy() {
  return {PolicyDocument::parse(R"({"offers": {"chunk": "task"}, "fairness": {"levels": ["role", "user"]}})")};
}

void set_rows(std::vector<bool>& standing, const std::vector<BatchEnd::Rows>& ranges, bool counts) {
  for (const auto& [first, count] : ranges) {
    if (first > standing.size() || count > standing.size() - first) {
      report_damage("an import refers to rows that the ledger does not have");
    }
    std::fill_n(standing.begin() + static_cast<std::ptrdiff_t>(first), count, counts);
  }
}

std::vector<Period> stated_samples(const ObservedHistory::Import& import) {
  std::vector<Period> samples;
  for (const Record& record : import.other_records) {
    if (const auto* const gap = std::get_if<Gap>(&record.body); gap != nullptr && gap->reason == Gap::sample) {
      samples.push_back({record.time, gap->until});
    }
  }
  return samples;
}

void fill_gaps(std::vector<std::pair<Period, std::string>>& gaps, const Period& covered) {
  if (std::ranges::any_of(gaps, [&](const auto& gap) { return !gap.first.clipped_to(covered).empty(); })) {
    for (const auto& [gap, reason] : std::exchange(gaps, {})) {
      for (const Period& rest : without({gap}, covered)) {
        gaps.emplace_back(rest, reason);
      }
    }
  }
}

JobBlock& jobs_in(Record& record, const ObservedHistory::Block& block) {
  auto* const jobs = std::get_if<JobBlock>(&record.body);
  if (jobs == nullptr || jobs->size() != block.entry.rows) {
    report_damage("record {} should hold {} jobs, and does not", block.entry.position, block.entry.rows);
  }
  return *jobs;
}

}  // namespace

ObservedHistory::ObservedHistory(const Journal& journal, LedgerSize size) : journal_(journal) {
  for (Import& import : read_imports(journal)) {
    if (import.size_after <= size) {
      take(std::move(import));
    }
  }
  for (const Import& import : imports_) {
    if (import.voided_at) {
      std::erase_if(blocks_, [&](const Block& block) { return block.import == import.batch.import; });
    } else {
      add_span_and_accounts(import.batch);
    }
  }
}

void ObservedHistory::extend(BatchEnd batch, std::vector<Record> other_records, LedgerSize size_after) {
  runaways_.reset();
  expect(!batch.voids, "a history is read afresh after a void");
  add_span_and_accounts(batch);
  take({std::move(batch), size_after, std::nullopt, std::move(other_records)});
}

void ObservedHistory::add_span_and_accounts(const BatchEnd& batch) {
  span_.extend_to(batch.span);
  if (batch.has_format_3 && !spellings_) {
    spellings_.emplace();
  }
  std::ranges::for_each(batch.spellings, [&](const Name& name) { spellings_->add(name); });
  if (batch.accounts_until) {
    for (auto& [account, places] : accounts_) {
      places.emplace(*batch.accounts_until, nested(account, *batch.accounts_until));
    }
  }
  for (const RoleId& path : batch.accounts) {
    const RoleId account(own_name_of(path.text()));
    accounts_[account][batch.accounts_since] = path;
    first_accounts_since_ = std::min(first_accounts_since_, batch.accounts_since);
  }
}

void ObservedHistory::take(Import import) {
  const BatchEnd& batch = import.batch;
  const LedgerSize size_after = import.size_after;
  import.first_row = standing_.size();
  if (number(batch.import) == 0 || number(batch.import) > imports_.size() + (batch.voids ? 0 : 1)) {
    report_damage("record {} names import {}, which is out of turn", size_after - 1, number(batch.import));
  }
  for (const BatchEnd::BlockEntry& entry : batch.blocks) {
    blocks_.push_back({entry, standing_.size(), batch.voids ? ImportId() : batch.import});
    standing_.resize(standing_.size() + std::min<std::size_t>(entry.rows, JobBlockBuilder::full_size), true);
  }
  set_rows(standing_, batch.retired, false);
  set_rows(standing_, batch.restored, true);
  if (batch.voids) {
    imports_[number(batch.import) - 1].voided_at = size_after;
  } else {
    imports_.push_back(std::move(import));
  }
}

JobBlock ObservedHistory::load(const Block& block) const {
  Record record = journal_.at(block.entry.position);
  return std::move(jobs_in(record, block));
}

JobBlock ObservedHistory::load_respelt(const Block& block) const {
  JobBlock jobs = load(block);
  if (spellings_) {
    spellings_->respell(jobs);
  }
  return jobs;
}

Instant ObservedHistory::seen_of(const JobBlock& block, RowNumber first_row, std::size_t row) const {
  if (const Instant derived = block.sighting_of(row).seen; derived != Instant()) {
    return derived;
  }
  const Import& import = *std::prev(std::ranges::upper_bound(imports_, first_row, {}, &Import::first_row));
  RowNumber end = import.first_row;
  const auto file = std::ranges::find_if(
      import.batch.files, [&](const BatchEnd::File& each) { return (end += each.rows) > first_row + row; });
  return file == import.batch.files.end() ? import.batch.span.to : file->latest;
}

Instant ObservedHistory::reach_of(const Block& block) const {
  if (block.entry.open.empty()) {
    return block.entry.span.to;
  }
  for (const auto& [first, count] : block.entry.open) {
    const RowNumber end = std::min<RowNumber>(first + count, block.entry.rows);
    for (RowNumber row = first; row < end; ++row) {
      if (standing_.at(block.first_row + row)) {
        return never;
      }
    }
  }
  return block.entry.latest;
}

std::string ObservedHistory::cluster() const {
  const auto names_it = [](const Import& import) { return !import.voided_at && !import.batch.cluster.empty(); };
  const auto found = std::ranges::find_if(imports_, names_it);
  return found == imports_.end() ? "" : found->batch.cluster;
}

std::vector<Outage> ObservedHistory::outages() const {
  using Key = std::tuple<Instant, Outage::Kind, std::string>;
  std::map<Key, std::pair<Instant, const Outage*>> latest;
  for (const Import& import : imports_) {
    for (const Outage& outage : import.voided_at ? std::span<const Outage>() : std::span(import.batch.outages)) {
      const Key key{outage.period.from, outage.kind, outage.name.empty() ? outage.nodes : outage.name};
      // One that has ended is later news than any that has not.
      const Instant seen = outage.period.to == never ? Instant::min() : std::max(import.batch.span.to, Instant());
      auto& [seen_before, known] = latest[key];
      if (known == nullptr || seen >= seen_before) {
        seen_before = seen;
        known = &outage;
      }
    }
  }
  std::vector<Outage> outages;
  std::ranges::transform(latest, std::back_inserter(outages), [](const auto& entry) { return *entry.second.second; });
  return outages;
}

std::vector<Registration> ObservedHistory::registrations() const {
  std::map<Instant, Registration> by_start;
  for (const Import& import : imports_) {
    if (import.voided_at) {
      continue;
    }
    if (import.batch.overrides_registrations) {
      by_start.clear();
    }
    for (const Registration& seen : import.batch.registrations) {
      Registration& known = by_start[seen.period.from];
      known = {{seen.period.from, std::min(known.period.to, seen.period.to)},
               seen.nodes.empty() ? known.nodes : seen.nodes,
               seen.total.empty() ? known.total : seen.total};
    }
  }
  std::vector<Registration> all;
  for (auto& [start, registration] : by_start) {
    if (!all.empty()) {
      all.back().period.to = std::min(all.back().period.to, start);
    }
    all.push_back(std::move(registration));
  }
  return all;
}

const Runaways& ObservedHistory::runaways() const {
  if (!runaways_) {
    runaways_ = find_runaways(*this);
  }
  return *runaways_;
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
  for (const Import& import : imports_) {
    // A watch of pods states its own gaps, and so fills the others.
    if (import.batch.pods == PodSource::watch && !import.voided_at) {
      fill_gaps(gaps, import.batch.covers);
    }
    for (const Record& record : import.other_records) {
      if (const auto* const gap = std::get_if<Gap>(&record.body);
          gap != nullptr && gap->reason != Gap::sample && !import.voided_at) {
        gaps.emplace(gaps.begin(), Period{record.time, gap->until}, gap->reason);
      }
    }
  }
  const auto ends_of = [](const auto& gap) { return std::pair(gap.first.from, gap.first.to); };
  std::ranges::stable_sort(gaps, {}, ends_of);
  gaps.erase(std::ranges::unique(gaps, {}, ends_of).begin(), gaps.end());
  return gaps;
}

std::vector<Period> ObservedHistory::samples() const {
  constexpr Duration margin = std::chrono::minutes(1);  // a list is dated by its pods, so its ends are rough
  std::vector<Period> listed;
  std::vector<Period> watched;
  for (const Import& import : imports_) {
    const Period& span = import.batch.span;
    if (import.voided_at || import.batch.pods == PodSource::none || span.is_nothing()) {
      continue;
    }
    if (import.batch.pods == PodSource::list) {
      listed.push_back({span.from, span.to + Duration(1)});
      continue;
    }
    std::vector<Period> own{{span.from - margin, span.to + margin}};
    for (const Period& sample : stated_samples(import)) {
      listed.push_back(sample);
      own = without(own, sample);
    }
    watched.insert(watched.end(), own.begin(), own.end());
  }
  for (const Period& watch : watched) {
    listed = without(listed, watch);
  }
  return listed;
}

Note ObservedHistory::as_reported(Note note, const BatchEnd& batch) const {
  if (imports_.size() > 1) {
    note.words = fmt::format("Import {}: {}", number(batch.import), note.words);
  }
  for (Note::Part& part : std::exchange(note.parts, {})) {
    if (spellings_ && batch.format.starts_with("sacct")) {
      part.role = RoleId(spellings_->of(part.role.name()));
      part.user = UserId(spellings_->of(part.user.name()));
    }
    part.role = nested(part.role, batch.span.to);
    note.add(std::move(part));
  }
  return note;
}

Notes ObservedHistory::notes(const Period& period, const Zone& zone) const {
  Notes notes;
  if (std::ranges::any_of(samples(), [&](const Period& sample) { return !sample.clipped_to(period).empty(); })) {
    notes.push_back(sample_note());
  }
  for (const auto& [gap, reason] : gaps()) {
    if (!gap.clipped_to(period).empty()) {
      notes.push_back(
          about(gap, general_note(note_codes::gap,
                                  "There is a gap: no import covers {} to {}, so jobs of that time may be missing.",
                                  zone.rfc3339(gap.from), zone.rfc3339(gap.to))));
    }
  }
  for (const Notes& more :
       {set_aside_notes(*this, period, zone), runaway_notes(*this, period), unknown_use_notes(*this, period)}) {
    add_notes(notes, more);
  }
  std::set<std::string> said;
  for (const Import& import : imports_) {
    for (const Note& note : import.batch.notes) {
      // A later import of nodes gives GPUs their types, so usage counts those that still have none.
      if (!import.voided_at && !note.is(note_codes::untyped_gpus) && said.insert(to_text(note)).second) {
        notes.push_back(as_reported(note, import.batch));
      }
    }
  }
  return notes;
}

std::vector<TimedEvent> ObservedHistory::config_changes() const { return registered_cluster(*this).config_changes; }

std::vector<TimedEvent> ObservedHistory::stated_config_changes() const {
  std::vector<TimedEvent> events{{Instant(), imported_policy()}};
  for (const Import& import : imports_) {
    for (const Record& record : import.other_records) {
      if (const auto* const applied = std::get_if<AppliedEvent>(&record.body);
          applied != nullptr && !import.voided_at) {
        events.push_back({record.time, applied->event});
      }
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
  if (after != places->second.begin()) {
    return std::prev(after)->second;
  }
  // The tree of that time lacks the account, so it was made before the next was seen.
  const bool was_new = spellings_ && submitted >= first_accounts_since_;
  return was_new ? after->second : role;
}

std::vector<RoleId> ObservedHistory::paths_of(const RoleId& account) const {
  std::set<RoleId> paths;
  if (const auto places = accounts_.find(account); places != accounts_.end()) {
    for (const auto& [since, path] : places->second) {
      paths.insert(path);
    }
  }
  return {paths.begin(), paths.end()};
}

std::vector<Instant> ObservedHistory::account_changes() const {
  std::vector<Instant> times;
  for (const Import& import : imports_) {
    if (!import.voided_at && !import.batch.accounts.empty()) {
      times.push_back(import.batch.accounts_since);
      times.push_back(import.batch.accounts_until.value_or(import.batch.accounts_since));
    }
  }
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());
  return times;
}

void ObservedHistory::for_each_block(const Period& period, const std::function<void(const JobBlock&, RowNumber)>& visit,
                                     const Progress& progress) const {
  const auto touches = [&](const Block& block) {
    return block.entry.span.from < period.to && reach_of(block) >= period.from;
  };
  // Blocks that lie together are read in one scan.
  for (auto next = std::ranges::find_if(blocks_, touches); next != blocks_.end();
       next = std::find_if(next, blocks_.end(), touches)) {
    const auto end = std::find_if_not(next, blocks_.end(), touches);
    journal_.scan({.from = next->entry.position, .to = std::prev(end)->entry.position + 1},
                  [&](LedgerSize position, Record& record) {
                    if (position == next->entry.position) {
                      JobBlock& jobs = jobs_in(record, *next);
                      if (spellings_) {
                        spellings_->respell(jobs);
                      }
                      visit(jobs, next->first_row);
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

void ObservedHistory::for_each_row(const Period& period, const std::function<void(RowNumber, ObservedJob&)>& visit,
                                   const Progress& progress) const {
  const auto visit_block = [&](const JobBlock& block, RowNumber first_row) {
    // Format 1 marks an import as sacct's, and not each row.
    const BatchEnd& batch = std::prev(std::ranges::upper_bound(imports_, first_row, {}, &Import::first_row))->batch;
    const bool is_from_slurm = !batch.lists_files && batch.format == "sacct";
    block.for_each_job([&](std::size_t row) { return standing_[first_row + row]; },
                       [&](std::size_t row, ObservedJob& job) {
                         job.role = nested(job.role, job.submit);
                         job.from_slurm |= is_from_slurm;
                         visit(first_row + row, job);
                       });
  };
  for_each_block(period, visit_block, progress);
}

void ObservedHistory::for_each_job(const Period& period, const std::function<void(ObservedJob&)>& visit,
                                   const Progress& progress) const {
  const Runaways& ended = runaways();
  std::vector<ObservedJob> ranges;
  const auto visit_row = [&](RowNumber row, ObservedJob& job) {
    if (is_task_range(job)) {
      ranges.push_back(std::move(job));
      return;
    }
    if (const auto runaway = job.end ? ended.end() : ended.find(row); runaway != ended.end()) {
      job.end = runaway->second.end;
      job.suspended = std::min(job.suspended, *job.end - *job.start);
    }
    visit(job);
  };
  for_each_row(period, visit_row, progress);
  for_each_waiting_task(*this, ranges, visit);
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
