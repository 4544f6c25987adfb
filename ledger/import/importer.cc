#include "ledger/import/importer.h"

#include "ledger/import/file_edges.h"
#include "ledger/import/folder.h"
#include "ledger/import/input/sources.h"
#include "ledger/import/kubernetes/captures.h"
#include "ledger/import/last_import.h"
#include "ledger/import/merge/coverage.h"
#include "ledger/import/merge/moved_use.h"
#include "ledger/import/merge/omissions.h"
#include "ledger/import/merge/reconciler.h"
#include "ledger/import/merge/row_writer.h"
#include "ledger/import/merge/site_changes.h"
#include "ledger/import/merge/site_facts.h"
#include "ledger/import/observed_journal.h"
#include "ledger/import/slurm/collection.h"

namespace fairledger {
namespace {

std::string_view advice_on(Merged::Clash clash, RowOrigin origin) {
  if (clash == Merged::Clash::shared_id) {
    return "If they are two jobs, as the tasks of an array are, give each an id of its own; else leave one out";
  }
  if (origin != RowOrigin::table) {
    return "To make the new row count, use --amend";
  }
  return clash == Merged::Clash::other_zone
             ? "If the earlier import had the wrong zone, undo it with --void. If this is another job, give it an id "
               "of "
               "its own"
             : "If this is another job, give it an id of its own. If it is the same, --amend makes the new row count";
}

}  // namespace

class Importer::Parts {
 public:
  explicit Parts(LedgerPath path) : path_(std::move(path)) {}

  void begin(ImportOptions options) {
    // Starting afresh now and then keeps the index of a recorder from growing without end.
    constexpr std::size_t most_rows_kept = 1'000'000;
    journal_.emplace(observed_journal(path_, /*may_create=*/true));
    if (!history_ || journal_->head() != known_head_ || reconciler_->rows_indexed() > most_rows_kept) {
      read_ledger();
    }
    options_ = std::move(options);
    findings = {};
    file_paths_.clear();
    coverage_ = {};
    omissions_.emplace(*history_, /*lists_lost=*/options_.skips_repeats);
    first_row_ = reconciler_->standing().size();
    // A new ledger's opening is not committed yet, and an upgrade record is part of the import.
    batch_ = {.size_before = std::max<LedgerSize>(journal_->head().size, 1),
              .import = ImportId(history_->imports().size() + 1),
              .lists_files = true,
              .amends = options_.amend,
              .cluster = history_->cluster(),
              .has_format_3 = true};
    if (!options_.policy.empty() && !options_.accounts) {  // a bad policy is refused before a long read
      BatchEnd unused = batch_;
      ImportResult result;
      checked_with(config_changes_of(*history_, config_changes_, options_, findings, unused, result.warnings), result);
    }
  }

  void read(Input& input, const ReadOptions& options) {
    finish_file("", Instant::min(), {});
    name_cluster(options.cluster);
    const std::string name = std::filesystem::path(input.path()).filename();
    const auto kind = options.is_of_collection ? slurm::Collection::kind_of_file(name) : std::nullopt;
    const InputFormat format = !kind                         ? format_of(input, options)
                               : kind == SetAside::Kind::job ? InputFormat::sacct
                                                             : InputFormat::slurm_site;
    origin_ = kind ? RowOrigin::collection : format == InputFormat::csv ? RowOrigin::table : RowOrigin::dump;
    findings.sets_aside = kind.has_value();
    if (format == InputFormat::kubernetes) {
      findings.payer_rule = kubernetes::PayerRule::in(config_changes_);
    }
    const Period span_before = std::exchange(findings.span, Period::nothing());
    const Site site_before = kind ? findings.site : Site();
    if (!findings.read_or_set_aside({kind.value_or(SetAside::Kind::job)}, [&] { read_as(format, input, options); })) {
      findings.site = site_before;
      std::string& cause = findings.set_aside.back().cause;  // its folder is gone by the time anyone reads this
      cause = cause.starts_with(input.path()) ? name + cause.substr(input.path().size()) : cause;
    }
    within(input.path(), [&] { name_cluster(findings.cluster); });
    coverage_.finish_file(format, options.partition.empty() && findings.bad_rows == 0);
    finish_file(input.path(), findings.span.to, options.zone.value_or(Zone()));
    findings.span.extend_to(span_before);
    name_source(name, format);
  }

  void name_source(std::string name, InputFormat format) {
    batch_.sources.push_back(std::move(name));
    findings.formats.insert(format);
    std::set<InputFormat> with_jobs = findings.formats;
    if (with_jobs.size() > 1) {
      with_jobs.erase(InputFormat::slurm_site);
    }
    batch_.format = with_jobs.size() == 1 ? to_text(*with_jobs.begin()) : "mixed";
  }

  void add(const ObservedJob& job, std::uint64_t line) {
    if (!job.details.cluster.empty() && job.details.cluster.text() != batch_.cluster) {
      name_cluster(job.details.cluster.text());
    }
    edges_.add(job);
    coverage_.add(job);
    const bool was_lost = omissions_->see(job);
    if (reconciler_->add(job, first_row_ + batch_.counts.rows, static_cast<std::uint32_t>(line),
                         options_.amend || origin_ == RowOrigin::collection, options_.skips_repeats && !was_lost)) {
      ++batch_.counts.rows;
      ++rows_of_file_;
      writer_.add(job, *journal_, batch_);
    }
  }

  ImportResult commit() {
    name_cluster(findings.cluster);
    if (const auto captures = std::exchange(findings.kubernetes, nullptr)) {
      captures->settle(*history_, config_changes_, options_, findings, [&](const ObservedJob& job) { add(job, 0); });
    }
    finish_file("", findings.span.to, {});
    writer_.finish_block(*journal_, batch_);
    settle_rows();
    write_workloads();
    ImportResult result;
    std::vector<Record> records;
    std::ranges::transform(take_config_changes(result), std::back_inserter(records), [](const TimedEvent& change) {
      return Record{change.time, AppliedEvent{change.event}};
    });
    records.insert(records.end(), findings.gaps.begin(), findings.gaps.end());
    for (const Record& record : records) {
      journal_->append(record);
    }
    describe_batch();
    journal_->append({batch_.span.is_nothing() ? Instant() : batch_.span.to, batch_});
    journal_->commit();
    journal_->settle();
    if (!batch_.sources.empty()) {
      note_import(path_.folder);
    }
    known_head_ = journal_->head();
    extend_history(std::move(records), result.effects_on_past);
    journal_.reset();
    result.ledger = known_head_;
    result.batch = batch_;
    result.unsettled = unsettled_in(*history_);
    result.warnings.insert(result.warnings.end(), findings.skipped.begin(), findings.skipped.end());
    return result;
  }

  void name_cluster(std::string_view name) {
    if (!name.empty() && !batch_.cluster.empty() && name != batch_.cluster) {
      throw BadFile(fmt::format("this is of cluster {}, and the ledger is of {}; a ledger holds one cluster",
                                quote(name), quote(batch_.cluster)));
    }
    if (!name.empty()) {
      batch_.cluster = name;
    }
  }

  Findings findings;

 private:
  void read_as(InputFormat format, Input& input, const ReadOptions& options) {
    Reading reading(input, options, findings, [&](const ObservedJob& job) { add(job, reading.line_of_job()); });
    try {
      read_observed(format, reading);
    } catch (const Error&) {
      input.check_rest();  // damage to a packed file is the cause of whatever seems wrong in it
      throw;
    }
  }

  // Settings that make no sense together keep no job of a collection from being recorded.
  std::vector<TimedEvent> take_config_changes(ImportResult& result) {
    std::vector<TimedEvent> changes;
    const auto take = [&] {
      BatchEnd batch = batch_;
      changes = config_changes_of(*history_, config_changes_, options_, findings, batch, result.effects_on_past);
      config_changes_ = checked_with(changes, result);
      batch_ = std::move(batch);
    };
    findings.sets_aside = findings.collected.has_value();
    if (!findings.read_or_set_aside({SetAside::Kind::setting}, take)) {
      findings.site = {};
      result.effects_on_past.clear();
      take();
    }
    return changes;
  }

  void read_ledger() {
    history_.emplace(*journal_);
    config_changes_ = history_->stated_config_changes();
    const auto load = [this](const BatchEnd::BlockEntry& entry) {
      if (entry.position < journal_->head().size) {
        return history_->load({entry});
      }
      return std::get<JobBlock>(journal_->appended_at(entry.position).body);
    };
    reconciler_.emplace(load, history_->standing());
    for (const ObservedHistory::Import& import : history_->imports()) {
      if (!import.voided_at) {
        reconciler_->learn(import.batch, import.first_row);
      }
    }
    for (const ObservedHistory::Block& block : history_->blocks()) {
      reconciler_->learn_unindexed(block.entry, block.first_row, history_->reach_of(block));
    }
  }

  Period stated_period() const {
    Period stated = findings.collected.value_or(Period());
    stated.from = options_.period.from == Period().from ? stated.from : options_.period.from;
    stated.to = options_.period.to == never ? stated.to : options_.period.to;
    return stated;
  }

  void finish_file(const std::string& path, Instant latest, const Zone& zone) {
    const Period stated = stated_period();
    if (rows_of_file_ > 0) {
      batch_.files.push_back(
          edges_.finish(rows_of_file_, stated.to == never ? latest : stated.to, stated, zone, origin_));
      file_paths_.push_back(path);
    }
    edges_ = {};
    rows_of_file_ = 0;
    origin_ = RowOrigin::recorder;
  }

  [[noreturn]] void refuse_conflict(const Reconciler::Conflict& conflict) const {
    std::size_t file = 0;
    for (RowNumber end = first_row_ + batch_.files[0].rows; end <= conflict.row; end += batch_.files[file].rows) {
      ++file;
    }
    const Error error(Error::Kind::bad_input,
                      fmt::format("{}. {}", conflict.message, advice_on(conflict.clash, batch_.files[file].origin)));
    const std::string& path = file_paths_[file];
    if (path.empty()) {
      throw Error(error);
    }
    throw error.at(conflict.line == 0 ? path : fmt::format("{}:{}", path, conflict.line));
  }

  void settle_rows() {
    reconciler_->learn(batch_, first_row_);
    Reconciler::Settlement settlement = reconciler_->settle();
    if (settlement.conflict && (!options_.amend || settlement.conflict->clash == Merged::Clash::shared_id)) {
      refuse_conflict(*settlement.conflict);
    }
    for (const auto& [number, row] : std::exchange(reconciler_->made_rows(), {})) {
      writer_.add_derived(row, *journal_, batch_);
    }
    writer_.finish_block(*journal_, batch_);
    reconciler_->learn(batch_, first_row_);
    batch_.counts.repeats = settlement.repeats;
    batch_.counts.updates = settlement.updates;
    batch_.retired = as_ranges(std::move(settlement.retired));
  }

  void write_workloads() {
    batch_.workloads = findings.workloads.size();
    for (std::span rest(findings.workloads); !rest.empty();) {
      const std::span some = rest.first(std::min(rest.size(), WorkloadBlock::full_size));
      for (const ObservedWorkload& workload : some) {
        findings.span.extend_to(Period{workload.created, workload.end.value_or(workload.seen)});
      }
      batch_.workload_blocks.push_back(journal_->appended_size());
      journal_->append({some.front().created, WorkloadBlock{{some.begin(), some.end()}}});
      rest = rest.subspan(some.size());
    }
  }

  // All changes of policy and agents, once these are added.
  std::vector<TimedEvent> checked_with(const std::vector<TimedEvent>& changes, ImportResult& result) const {
    std::vector<TimedEvent> all = config_changes_;
    if (!changes.empty()) {
      all.insert(all.end(), changes.begin(), changes.end());
      all = normalised(std::move(all));
      result.warnings = check_config_from(std::ranges::min(changes, {}, &TimedEvent::time).time, all);
    }
    return all;
  }

  void describe_batch() {
    const Period stated = stated_period();
    coverage_.describe(findings, stated, /*journals_repeats=*/!options_.skips_repeats, batch_);
    omissions_->finish(findings, findings.collected.value_or(coverage_.stated_with_all_jobs(stated)),
                       reconciler_->standing(), batch_);
    findings.note(counted_note("rows_left_out",
                               "Rows that have neither a submit time nor a start, and were left out: {count}.",
                               findings.left_out));
    findings.note(counted_note("bad_rows", "Bad rows that were skipped: {count}.", findings.bad_rows));
    add_notes(findings.notes, batch_.notes);
    batch_.notes = findings.notes;
    batch_.counts.left_out = findings.left_out;
    batch_.counts.bad_rows = findings.bad_rows;
    add_site_facts(*history_, findings, options_.skips_repeats, batch_);
    batch_.pods = findings.pods;
    batch_.collected_until = findings.collected ? std::optional(findings.collected->to) : std::nullopt;
  }

  void extend_history(std::vector<Record> records, std::vector<std::string>& effects) {
    const bool has_format_1 = !history_->imports().empty() && !history_->imports().front().batch.lists_files;
    std::optional<ObservedHistory> before;
    if (has_format_1 || !batch_.accounts.empty()) {
      before.emplace(*history_);
    }
    history_->extend(batch_, std::move(records), known_head_.size);
    if (before) {
      effects.insert(effects.begin(), use_moved_between_roles(*before, *history_));
      effects.push_back(use_changed_in_format_1(*before, *history_, findings.span));
      std::erase(effects, "");
    }
  }

  LedgerPath path_;
  ImportOptions options_;
  std::optional<Journal> journal_;  // only during an import
  // The ledger, as of `known_head_`.
  LedgerHead known_head_;
  std::optional<ObservedHistory> history_;
  std::vector<TimedEvent> config_changes_;
  std::optional<Reconciler> reconciler_;
  // The import in hand.
  BatchEnd batch_;
  RowWriter writer_;
  RowNumber first_row_ = 0;
  std::vector<std::string> file_paths_;  // beside the batch's files
  FileEdges edges_;
  std::uint64_t rows_of_file_ = 0;
  RowOrigin origin_ = RowOrigin::recorder;
  Coverage coverage_;
  std::optional<OmissionTracker> omissions_;
};

Importer::Importer(const LedgerPath& folder, ImportOptions options) : parts_(std::make_unique<Parts>(folder)) {
  begin_next(std::move(options));
}
Importer::~Importer() = default;

void Importer::begin_next(ImportOptions options) { parts_->begin(std::move(options)); }
void Importer::read(Input& input, const ReadOptions& options) { parts_->read(input, options); }
void Importer::name_source(std::string name, InputFormat format) { parts_->name_source(std::move(name), format); }
void Importer::name_cluster(std::string_view name) { parts_->name_cluster(name); }

Findings& Importer::findings() { return parts_->findings; }
void Importer::add(const ObservedJob& job) { parts_->add(job, 0); }
ImportResult Importer::commit() { return parts_->commit(); }

void Importer::read_folder(const std::filesystem::path& folder, const ReadOptions& options, const Progress& progress) {
  for_each_file_in(folder, options, progress, [&](Input& input, const ReadOptions& of_file) { read(input, of_file); });
}

}  // namespace fairledger
