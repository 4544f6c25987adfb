#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ledger/history/spellings.h"
#include "ledger/journal.h"
#include "ledger/text/time_text.h"

namespace fairledger {

// A job that was running when last seen, and that cannot have gone on to the end of the record.
struct Runaway {
  JobId job;
  Instant end;  // of its time limit, or where a later run of it was submitted, or a later dump lacks it
  Resources resources;
  bool is_lost = false;  // the last of those
  Instant submit;
  RoleId role;
  UserId user;
};
using Runaways = absl::flat_hash_map<RowNumber, Runaway>;

// What the imports of an observed ledger come to: each job once, with amendments and voids applied.
// The journal must outlive it.
class ObservedHistory {
 public:
  struct Import {
    BatchEnd batch;
    LedgerSize size_after = 0;
    std::optional<LedgerSize> voided_at;  // the size after the void
    std::vector<Record> other_records;    // its events and gaps
    RowNumber first_row = 0;
  };
  struct Block {
    BatchEnd::BlockEntry entry;
    RowNumber first_row = 0;
    ImportId import{};  // 0 for the rows that a void has made
  };

  // As it was when the ledger had that size.
  explicit ObservedHistory(const Journal& journal, LedgerSize size = UINT64_MAX);
  // Takes in an import that was committed to the journal since. It must not be a void.
  void extend(BatchEnd batch, std::vector<Record> other_records, LedgerSize size_after);

  // In their order, the voided ones too.
  const std::vector<Import>& imports() const { return imports_; }
  // Of the imports that stand.
  const std::vector<Block>& blocks() const { return blocks_; }
  // For every row ever imported, whether it counts.
  const std::vector<bool>& standing() const { return standing_; }
  // As it was journaled.
  JobBlock load(const Block& block) const;
  // Each of Kueue's Workloads as it was last seen, by its creation.
  std::vector<ObservedWorkload> workloads() const;
  // As reports take it, with Slurm's names in their one spelling.
  JobBlock load_respelt(const Block& block) const;
  // When the row's source last showed it so.
  Instant seen_of(const JobBlock& block, RowNumber first_row, std::size_t row) const;
  // The latest time that the block's rows bear on. It is `never` while one that has not ended counts.
  Instant reach_of(const Block& block) const;
  // As the imports name it. Empty if none does.
  std::string cluster() const;
  // Each as it was last seen, by its start.
  std::vector<Outage> outages() const;
  std::vector<Registration> registrations() const;
  // Nothing until an import of format 3 stands, since the months that were closed before then must keep their figures.
  const std::optional<Spellings>& spellings() const { return spellings_; }

  // From the first time to the last. Work that still runs counts up to its end.
  Period span() const { return span_; }
  // Dumps of adjoining periods never quite meet, since no job is submitted in the very last second.
  static constexpr Duration shortest_gap = std::chrono::hours(1);
  // The parts of that which no import covers, each with its reason.
  std::vector<std::pair<Period, std::string>> gaps() const;
  // The parts that are known only from lists of pods.
  std::vector<Period> samples() const;
  // What a report on the period should say.
  Notes notes(const Period& period, const Zone& zone) const;

  // Changes of policy and agents in time order, fit for an allocator. What holds for all of the history is at time 0.
  std::vector<TimedEvent> config_changes() const;
  // The same as the imports state them, before Slurm's registrations of the cluster have set the nodes right.
  std::vector<TimedEvent> stated_config_changes() const;
  // The role's place in the account tree that held when the job was submitted.
  RoleId nested(const RoleId& role, Instant submitted) const;
  // Where the account of this name has been in the tree.
  std::vector<RoleId> paths_of(const RoleId& account) const;
  // The times from which another account tree holds.
  std::vector<Instant> account_changes() const;

  // The rows that count, with nested roles, in journal order: at least those that touch the period.
  void for_each_row(const Period& period, const std::function<void(RowNumber, ObservedJob&)>& visit,
                    const Progress& progress = {}) const;
  // The same as reports take them: a runaway has an end, and a row for the waiting tasks of an array is those tasks.
  void for_each_job(const Period& period, const std::function<void(ObservedJob&)>& visit,
                    const Progress& progress = {}) const;
  // Worked out at the first call, so only one thread may make that.
  const Runaways& runaways() const;
  // As JobBlock::run_of(), with the end of a runaway.
  Period run_of(const JobBlock& block, RowNumber first_row, std::size_t row) const {
    Period run = block.run_of(row);
    if (run.to == never && runaways().contains(first_row + row)) {
      run.to = runaways().at(first_row + row).end;
    }
    return run;
  }
  void for_each_block(const Period& period, const std::function<void(const JobBlock&, RowNumber first_row)>& visit,
                      const Progress& progress = {}) const;

 private:
  void take(Import import);
  // An import's own note, with the roles as reports name them.
  Note as_reported(Note note, const BatchEnd& batch) const;
  void add_span_and_accounts(const BatchEnd& batch);

  const Journal& journal_;
  std::vector<Import> imports_;
  std::vector<Block> blocks_;
  std::vector<bool> standing_;
  Period span_ = Period::nothing();
  std::map<RoleId, std::map<Instant, RoleId>> accounts_;
  Instant first_accounts_since_ = never;
  std::optional<Spellings> spellings_;
  mutable std::optional<Runaways> runaways_;
};

// The changes in time order. An agent that is added twice is updated instead, and changes to absent agents are dropped.
std::vector<TimedEvent> normalised(std::vector<TimedEvent> config_changes);

}  // namespace fairledger
