#include "ledger/import/importer.h"

#include "ledger/history/cluster_config.h"
#include "ledger/import/sources.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"

namespace fairledger {
namespace {

Journal observed_journal(const LedgerPath& path, bool may_create) {
  if (may_create && !Journal::exists(path.folder)) {
    return Journal::create(path, {HistoryKind::observed});
  }
  if (Journal::read(path.folder).opening().kind != HistoryKind::observed) {
    refuse("{} holds the allocator's own cycles; imported history needs a ledger of its own",
           quote(path.folder.native()));
  }
  return Journal::write(path, /*patience=*/std::chrono::seconds(30));  // imports take turns
}

// The rows that are `to` in `after`, and were not in `before`. A row that is new was counting.
std::vector<BatchEnd::Rows> turned(const std::vector<bool>& before, const std::vector<bool>& after, bool to) {
  std::vector<BatchEnd::Rows> ranges;
  for (RowNumber row = 0; row < after.size(); ++row) {
    if (after[row] == to && (row >= before.size() || before[row]) != to) {
      if (ranges.empty() || ranges.back().first + ranges.back().count != row) {
        ranges.push_back({row, 0});
      }
      ++ranges.back().count;
    }
  }
  return ranges;
}

std::string differences(const ObservedJob& older, const ObservedJob& newer) {
  std::vector<std::string> parts;
  const auto compare = [&](std::string_view what, const auto& text_of) {
    if (text_of(older) != text_of(newer)) {
      parts.push_back(fmt::format("{} was {} and is now {}", what, text_of(older), text_of(newer)));
    }
  };
  const auto time_text = [](const std::optional<Instant>& time) { return time ? to_rfc3339(*time) : "none"; };
  compare("user", [](const ObservedJob& job) { return quote(job.user); });
  compare("role", [](const ObservedJob& job) { return quote(job.role); });
  compare("start", [&](const ObservedJob& job) { return time_text(job.start); });
  compare("end", [&](const ObservedJob& job) { return time_text(job.end); });
  compare("suspension", [](const ObservedJob& job) { return format_seconds(job.suspended) + " s"; });
  compare("amounts", [](const ObservedJob& job) { return quote(to_text(job.resources)); });
  return fmt::to_string(fmt::join(parts, "; "));
}

// An allocator that has had the changes up to a time. It refuses those that make no sense.
Allocator allocator_after(const std::vector<TimedEvent>& config_changes, Instant until = never) {
  Allocator allocator;
  for (const auto& [time, event] : config_changes) {
    if (time <= until) {
      allocator.apply(time, event);
    }
  }
  return allocator;
}

// From `since` on, these are all the agents.
void replace_cluster(std::vector<TimedEvent>& events, const std::vector<TimedEvent>& earlier,
                     const std::vector<AgentAdded>& cluster, Instant since) {
  std::set<AgentId> staying;
  for (const AgentAdded& agent : cluster) {
    staying.insert(agent.agent);
    events.push_back({since, agent});
  }
  for (const AllocatorState::Agent& agent : allocator_after(earlier, since).state().agents) {
    if (!staying.contains(agent.id)) {
      events.push_back({since, AgentRemoved{agent.id}});
    }
  }
}

std::vector<TimedEvent> joined(std::vector<TimedEvent> earlier, const std::vector<TimedEvent>& later) {
  earlier.insert(earlier.end(), later.begin(), later.end());
  return normalised(std::move(earlier));
}

}  // namespace

Importer::Importer(const LedgerPath& folder, ImportOptions options) : path_(folder) { begin_next(std::move(options)); }

void Importer::begin_next(ImportOptions options) {
  // Starting afresh now and then keeps the index of a recorder from growing without end.
  constexpr std::size_t most_jobs_kept = 1'000'000;
  journal_.emplace(observed_journal(path_, /*may_create=*/true));
  if (!history_ || journal_->head() != known_head_ || index_.jobs() > most_jobs_kept) {
    read_ledger();
  }
  options_ = std::move(options);
  findings_ = {};
  formats_.clear();
  first_end_ = never;
  last_submit_ = Instant::min();
  // A new ledger's opening is not committed yet, and an upgrade record is part of the import.
  batch_ = {.size_before = std::max<LedgerSize>(journal_->head().size, 1),
            .import = ImportId(history_->imports().size() + 1)};
  if (const std::vector<TimedEvent> given = new_config_changes(config_changes_); !given.empty()) {
    allocator_after(joined(config_changes_, given));  // a bad policy is refused before a long read
  }
}

void Importer::read_ledger() {
  history_.emplace(*journal_);
  config_changes_ = history_->config_changes();
  standing_ = history_->standing();
  index_ = {};
  unindexed_ = history_->blocks();
  std::ranges::sort(unindexed_, {}, [](const ObservedHistory::Block& block) { return block.entry.span.to; });
}

void Importer::read(Input& input, const ReadOptions& options) {
  const InputFormat format = format_of(input, options);
  Reading reading(input, options, findings_, [this](const ObservedJob& job) { add(job); });
  read_observed(format, reading);
  name_source(std::filesystem::path(input.path()).filename(), format);
}

void Importer::name_source(std::string name, InputFormat format) {
  formats_.insert(format);
  batch_.sources.push_back(std::move(name));
  batch_.format = batch_.format.empty() || batch_.format == to_text(format) ? to_text(format) : "mixed";
}

// Only blocks that reach up to a job's submit time can hold it, so a monthly import need not read the years before.
void Importer::index_blocks_reaching(Instant time) {
  for (; !unindexed_.empty() && unindexed_.back().entry.span.to >= time; unindexed_.pop_back()) {
    RowNumber row = unindexed_.back().first_row;
    for (const ObservedJob& job : history_->load(unindexed_.back()).jobs()) {
      index_.restore(job, row, standing_[row]);
      ++row;
    }
  }
}

void Importer::add(const ObservedJob& job) {
  using enum JobIndex::Verdict;
  index_blocks_reaching(job.submit);
  const auto [verdict, other] = index_.add(job, standing_.size());
  if (verdict == conflict && !options_.amend) {
    refuse("job {}, submitted at {}, is recorded otherwise: {}. To make the new row count, use --amend", quote(job.job),
           to_rfc3339(job.submit), differences(job_in(other), job));
  }
  standing_.push_back(verdict != repeat);
  if (verdict == update || verdict == conflict) {
    standing_[other] = false;
    ++batch_.counts.updates;
  }
  batch_.counts.repeats += verdict == repeat ? 1 : 0;
  ++batch_.counts.rows;
  first_end_ = std::min(first_end_, job.end.value_or(never));
  last_submit_ = std::max(last_submit_, job.submit);
  builder_.add(job);
  if (builder_.block().size() == JobBlockBuilder::full_size) {
    finish_block();
  }
}

void Importer::finish_block() {
  if (const auto rows = static_cast<std::uint32_t>(builder_.block().size()); rows > 0) {
    const Period span = builder_.block().span();
    batch_.blocks.push_back({journal_->appended_size(), rows, span});
    journal_->append({span.from, builder_.take()});
  }
}

ObservedJob Importer::job_in(RowNumber row) {
  const RowNumber earlier_rows = history_->standing().size();
  if (row < earlier_rows) {
    const auto block =
        std::prev(std::ranges::upper_bound(history_->blocks(), row, {}, &ObservedHistory::Block::first_row));
    return history_->load(*block).jobs().at(row - block->first_row);
  }
  const std::size_t block = (row - earlier_rows) / JobBlockBuilder::full_size;
  const JobBlock jobs = block == batch_.blocks.size()
                            ? builder_.block()
                            : std::get<JobBlock>(journal_->appended_at(batch_.blocks[block].position).body);
  return jobs.jobs().at((row - earlier_rows) % JobBlockBuilder::full_size);
}

void Importer::add_default_policies(std::vector<TimedEvent>& events) const {
  for (const InputFormat format : formats_) {
    const Source& source = source_of(format);
    const auto is_of_source = [&](const ObservedHistory::Import& import) {
      return !import.voided_at && import.batch.format == source.name;
    };
    const PolicyDocument patch = PolicyDocument::parse(source.default_policy);
    if (!patch.empty() && std::ranges::none_of(history_->imports(), is_of_source)) {
      events.push_back({Instant(), PolicyChanged{patch, "", std::string(source.default_policy_reason)}});
    }
  }
}

std::vector<TimedEvent> Importer::new_config_changes(const std::vector<TimedEvent>& earlier) {
  std::vector<TimedEvent> events;
  add_default_policies(events);
  for (const auto& [time, event] : findings_.setting) {
    const bool is_policy = std::holds_alternative<PolicyChanged>(event);
    if (is_policy || options_.cluster.empty()) {
      events.push_back({is_policy && time == Instant() ? options_.since : time, event});
    }
  }
  // One patch, since the keys may make sense only together.
  const PolicyDocument before = ClusterConfig::before(joined(earlier, events), options_.since + Duration(1)).policy();
  const PolicyDocument of_accounts = options_.accounts ? options_.accounts->policy : PolicyDocument();
  const PolicyDocument given = of_accounts.patched_in_turn(options_.policy);
  const PolicyDocument after = before.patched(of_accounts).patched_in_turn(options_.policy);
  if (before != after || !given.empty()) {
    // Keys that change nothing are journaled too, so that they outlast a void of the import that first set them.
    events.push_back({options_.since, PolicyChanged{before.patched(given) == after ? given : before.patch_to(after)}});
  }
  const auto gives_cluster = [](const ObservedHistory::Import& import) {
    return !import.voided_at && import.batch.gives_cluster;
  };
  if (!options_.cluster.empty()) {
    replace_cluster(events, earlier, options_.cluster, options_.since);
  } else if (!findings_.stated_cluster.empty() && std::ranges::none_of(history_->imports(), gives_cluster)) {
    const bool is_first = allocator_after(earlier).state().agents.empty() || findings_.span.is_nothing();
    replace_cluster(events, earlier, findings_.stated_cluster, is_first ? Instant() : findings_.span.from);
  }
  return events;
}

void Importer::describe_batch() {
  const Period stated = options_.period;
  batch_.span = batch_.covers = findings_.span;
  // A dump has every job that touches its period, so a long job says nothing about the time before or after.
  if (first_end_ != never) {
    constexpr Duration margin = std::chrono::days(1);
    const auto [from, to] = std::minmax(first_end_, last_submit_);
    batch_.covers = batch_.span.clipped_to({from - margin, to + margin});
  }
  if (stated.from != Period().from) {
    batch_.span.extend_to(batch_.covers.from = stated.from);
  }
  if (stated.to != never) {
    batch_.span.extend_to(batch_.covers.to = stated.to);
  }
  if (findings_.left_out > 0) {
    findings_.note(
        fmt::format("Rows that have neither a submit time nor a start, and were left out: {}.", findings_.left_out));
  }
  if (findings_.bad_rows > 0) {
    findings_.note(fmt::format("Bad rows that were skipped: {}.", findings_.bad_rows));
  }
  if (options_.accounts) {
    batch_.accounts = options_.accounts->roles;
    batch_.accounts_since = options_.since;
    std::ranges::for_each(options_.accounts->notes, [&](const std::string& note) { findings_.note(note); });
  }
  batch_.notes = findings_.notes;
  batch_.counts.left_out = findings_.left_out;
  batch_.counts.bad_rows = findings_.bad_rows;
  batch_.gives_cluster = !options_.cluster.empty();
  batch_.retired = turned(history_->standing(), standing_, false);
}

ImportResult Importer::commit() {
  finish_block();
  const std::vector<TimedEvent> config_changes = new_config_changes(config_changes_);
  config_changes_ = joined(std::move(config_changes_), config_changes);
  std::vector<std::string> warnings = allocator_after(config_changes_).warnings();
  for (const auto& [time, event] : config_changes) {
    journal_->append(time, event, {});
  }
  for (const Record& gap : findings_.gaps) {
    journal_->append(gap);
  }
  describe_batch();
  journal_->append({batch_.span.is_nothing() ? Instant() : batch_.span.to, batch_});
  journal_->commit();
  journal_->settle();
  known_head_ = journal_->head();
  history_->extend(batch_, known_head_.size);
  journal_.reset();
  warnings.insert(warnings.end(), findings_.skipped.begin(), findings_.skipped.end());
  return {known_head_, batch_, std::move(warnings)};
}

std::vector<bool> standing_from_rows(const ObservedHistory& history, std::optional<ImportId> without,
                                     const Progress& progress) {
  std::vector<bool> standing(history.standing().size(), false);
  JobIndex index;
  for (const ObservedHistory::Block& block : history.blocks()) {
    RowNumber row = block.first_row;
    for (const ObservedJob& job : block.import == without ? std::vector<ObservedJob>() : history.load(block).jobs()) {
      const auto [verdict, other] = index.add(job, row);
      standing[other] = verdict == JobIndex::Verdict::repeat;
      standing[row++] = verdict != JobIndex::Verdict::repeat;
    }
    if (progress) {
      progress(static_cast<double>(row) / static_cast<double>(standing.size()));
    }
  }
  return standing;
}

ImportResult void_import(const LedgerPath& folder, ImportId id, const Progress& progress) {
  Journal journal = observed_journal(folder, /*may_create=*/false);
  const ObservedHistory history(journal);
  if (number(id) == 0 || number(id) > history.imports().size()) {
    refuse("there is no import {}; `info` lists them", number(id));
  }
  if (history.imports()[number(id) - 1].voided_at) {
    refuse("import {} is void already", number(id));
  }
  const std::vector<bool> standing = standing_from_rows(history, id, progress);
  const BatchEnd batch{.size_before = journal.head().size,
                       .import = id,
                       .voids = true,
                       .retired = turned(history.standing(), standing, false),
                       .restored = turned(history.standing(), standing, true)};
  journal.append({Instant(), batch});
  journal.commit();
  journal.settle();
  return {journal.head(), batch};
}

}  // namespace fairledger
