#include "replay/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "ledger/history/provenance.h"
#include "ledger/import/merge/reconciler.h"
#include "ledger/import/merge/row_writer.h"
#include "ledger/os/parallel.h"
#include "ledger/proof/reexecution.h"
#include "ledger/storage/codec.h"
#include "ledger/usage/billing/bills.h"
#include "replay/verify/rule_checker.h"

namespace fairledger {
namespace {

// A check returns what it found to hold, or throws a `damaged` Error.
using Check = std::function<std::string(const Progress&)>;

std::string check_hashes(const Journal& journal, const Progress& progress) {
  journal.check_hashes(progress);
  return fmt::format("{} records give the root", journal.head().size);
}

std::string check_decisions(const Journal& journal, const Progress& progress) {
  const std::vector<LedgerSize> snapshots = journal.snapshot_sizes();
  Allocator allocator;
  std::uint64_t offers = 0;
  journal.scan({.progress = progress}, [&](LedgerSize position, const Record& record) {
    reexecute_or_throw(allocator, position, record);
    if (std::ranges::binary_search(snapshots, position + 1) &&
        !journal.snapshot_equals(position + 1, allocator.state())) {
      report_damage("the snapshot at size {} is not the state that the journal gives; {}", position + 1,
                    rebuild_advice);
    }
    const auto* const cycle = std::get_if<Cycle>(&record.body);
    offers += cycle == nullptr ? 0 : cycle->offers.size();
    return true;
  });
  return fmt::format("the inputs give the same {} offers in {} cycles, and the same {} snapshots", offers,
                     number(journal.cycles()), snapshots.size());
}

std::string check_rules(const Journal& journal, const Progress& progress) {
  const audit::RuleCheck found = audit::check_rules(journal, progress);
  if (!found.breaches.empty()) {
    report_damage("{}", fmt::join(found.breaches, "; "));
  }
  const std::uint64_t checked = found.turns_checked + found.turns_checked_in_part;
  return fmt::format(
      "nothing is offered twice{}{}; {} turns checked{}{}, and {} skipped",
      found.has_other_cycles ? ", and limits and headroom hold" : "",
      found.has_slurms_cycles ? ", and Slurm's partitions, limits, reservations and plans hold" : "", checked,
      found.turns_checked_in_part == 0 ? ""
                                       : fmt::format(" ({} against only some rivals)", found.turns_checked_in_part),
      checked == 0 ? "" : ", in which no lower share is passed over", found.turns_skipped);
}

std::string bytes_of(const SightedRow& row) {
  JobBlockBuilder builder;
  builder.add(row.job, row.sighting);
  return storage::encode(Record{Instant(), builder.take()});
}

std::string check_imports(const Journal& journal, const Progress& progress) {
  const ObservedHistory history(journal);
  Recounted recounted = recount_rows(history, std::nullopt, progress);
  std::multiset<std::string> derived;
  std::ranges::transform(recounted.derived, std::inserter(derived, derived.end()), bytes_of);
  for (const ObservedHistory::Block& block : history.blocks()) {
    const JobBlock jobs = history.load(block);
    const BatchEnd::BlockEntry found = entry_for(jobs);
    const bool lists_open = block.entry.latest != Instant() || !block.entry.open.empty();
    if (found.span != block.entry.span ||
        (lists_open && (found.latest != block.entry.latest || found.open != block.entry.open))) {
      report_damage("record {} has jobs of other times than its import lists", block.entry.position);
    }
    const auto is_derived = [&](std::size_t row) {
      return block.entry.is_derived && history.standing()[block.first_row + row];
    };
    jobs.for_each_job(is_derived, [&](std::size_t row, const ObservedJob& job) {
      recounted.standing[block.first_row + row] = !derived.extract(bytes_of({job, jobs.sighting_of(row)})).empty();
    });
  }
  const std::vector<bool>& standing = recounted.standing;
  if (const auto differs = std::ranges::mismatch(standing, history.standing()).in1; differs != standing.end()) {
    report_damage("row {} {}, but is recorded otherwise", differs - standing.begin(),
                  *differs ? "should count" : "should not count");
  }
  if (!derived.empty()) {
    report_damage("{} rows that follow from others are missing", derived.size());
  }
  // A resized pod is one job in several rows.
  return fmt::format("no job counts twice, in {} rows", std::count(standing.begin(), standing.end(), true));
}

std::string check_bills(const Journal& journal, const Progress& progress) {
  return fmt::format("the records give the same lines, credits and adjustments for all closed months: {}",
                     check_closed_months(journal, progress));
}

// An index that cannot be read is for the checks to report.
bool may_have_bills(const Journal& journal) {
  try {
    return !journal.billing_entries().empty();
  } catch (const Error&) {
    return true;
  }
}

std::string check_growth(const Journal& journal, const std::optional<Checkpoint>& checkpoint) {
  if (!checkpoint) {
    report_damage("the checkpoint has no valid signature by this key");
  }
  const auto& [size, root] = checkpoint->head;
  if (size > journal.head().size) {
    report_damage("the ledger was rolled back: it has {} records, and the checkpoint vouches for {}",
                  journal.head().size, size);
  }
  if (const Digest found = journal.root_at(size); found != root) {
    report_damage("the ledger was changed: its first {} records have root {}, and the checkpoint has {}", size,
                  to_hex(found), to_hex(root));
  }
  return fmt::format("the first {} records are those that {} signed, with root {}", size, quote(checkpoint->origin),
                     to_hex(root));
}

}  // namespace

bool Verification::passed() const { return std::ranges::all_of(checks, &Check::passed); }

Verification verify(const Journal& journal, const std::optional<KeptCheckpoint>& against, const Progress& progress) {
  std::vector<std::pair<std::string, Check>> checks;
  const auto add = [&](const char* name, auto check) {
    checks.emplace_back(name, std::bind_front(check, std::cref(journal)));
  };
  add("hashes", check_hashes);
  if (journal.opening().kind == HistoryKind::decided) {
    add("re-execution", check_decisions);
    add("rules", check_rules);
  } else {
    add("imports", check_imports);
  }
  if (may_have_bills(journal)) {
    add("statements", check_bills);
  }
  if (against) {
    checks.emplace_back("checkpoint", [&, checkpoint = open_checkpoint(against->note, against->public_key)](
                                          const Progress&) { return check_growth(journal, checkpoint); });
  }
  Verification result{journal.head(), opening_notes(journal), std::vector<Verification::Check>(checks.size())};
  in_parallel(checks.size(), 0, progress, [&](std::size_t index, const Progress& report) {
    const auto& [name, check] = checks[index];
    try {
      result.checks[index] = {name, true, check(report)};
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) {
        throw;
      }
      result.checks[index] = {name, false, error.what()};
    }
  });
  return result;
}

}  // namespace fairledger
