#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ledger/journal.h"
#include "ledger/text/time_text.h"

namespace fairledger {

// What the imports of an observed ledger come to: each job once, with amendments and voids applied.
// The journal must outlive it.
class ObservedHistory {
 public:
  struct Import {
    BatchEnd batch;
    LedgerSize size_after = 0;
    std::optional<LedgerSize> voided_at;  // the size after the void
  };
  struct Block {
    BatchEnd::BlockEntry entry;
    RowNumber first_row = 0;
    ImportId import{};
  };

  explicit ObservedHistory(const Journal& journal);
  // Takes in an import that was committed to the journal since. It must not be a void.
  void extend(BatchEnd batch, LedgerSize size_after);

  // In their order, the voided ones too.
  const std::vector<Import>& imports() const { return imports_; }
  // Of the imports that stand.
  const std::vector<Block>& blocks() const { return blocks_; }
  // For every row ever imported, whether it counts.
  const std::vector<bool>& standing() const { return standing_; }
  JobBlock load(const Block& block) const;

  // From the first time to the last. Work that still runs counts up to its end.
  Period span() const { return span_; }
  // The parts of that which no import covers, each with its reason.
  std::vector<std::pair<Period, std::string>> gaps() const;
  // What a report on the period should say.
  std::vector<std::string> notes(const Period& period, const Zone& zone) const;

  // Changes of policy and agents in time order, fit for an allocator. What holds for all of the history is at time 0.
  std::vector<TimedEvent> config_changes() const;
  // Release 1's name for it.
  std::vector<TimedEvent> setting() const { return config_changes(); }
  // The role's place in the account tree that held when the job was submitted.
  RoleId nested(const RoleId& role, Instant submitted) const;
  // The times from which another account tree holds.
  std::vector<Instant> account_changes() const;

  // The jobs that count, with nested roles, in journal order: at least those that touch the period.
  void for_each_job(const Period& period, const std::function<void(ObservedJob&)>& visit,
                    const Progress& progress = {}) const;
  void for_each_block(const Period& period, const std::function<void(const JobBlock&, RowNumber first_row)>& visit,
                      const Progress& progress = {}) const;

 private:
  void take(BatchEnd batch, LedgerSize size_after);
  void add_span_and_accounts(const BatchEnd& batch);
  // The events and gaps of the imports that stand.
  std::vector<Record> loose_records() const;

  const Journal& journal_;
  std::vector<Import> imports_;
  std::vector<Block> blocks_;
  std::vector<bool> standing_;
  Period span_ = Period::nothing();
  std::map<RoleId, std::map<Instant, RoleId>> accounts_;
};

// The changes in time order. An agent that is added twice is updated instead, and changes to absent agents are dropped.
std::vector<TimedEvent> normalised(std::vector<TimedEvent> config_changes);

}  // namespace fairledger
