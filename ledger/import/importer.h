#pragma once

#include <set>

#include <optional>
#include <string>
#include <vector>

#include "ledger/history/observed_history.h"
#include "ledger/import/cluster_files.h"
#include "ledger/import/job_index.h"
#include "ledger/import/reading.h"

namespace fairledger {

// What the user says about a history beside its files.
struct ImportOptions {
  bool amend = false;
  std::vector<PolicyDocument> policy;  // patches
  std::vector<AgentAdded> cluster;
  std::optional<Accounts> accounts;
  Instant since;  // from when those three hold
  Period period;  // that the files cover, as far as the user states it
};

struct ImportResult {
  LedgerHead ledger;
  BatchEnd batch;
  std::vector<std::string> warnings;
};

// Imports into an observed ledger, which it makes if need be. It holds the ledger's lock from the start of an import
// to its commit(), without which the ledger stays as it was. After it has thrown, make another.
class Importer {
 public:
  Importer(const LedgerPath& folder, ImportOptions options);

  void read(Input& input, const ReadOptions& options);
  // For a caller that finds the jobs itself.
  void name_source(std::string name, InputFormat format);
  Findings& findings() { return findings_; }
  void add(const ObservedJob& job);

  ImportResult commit();
  // After a commit, starts a further import. What is known of the ledger is kept, unless another has written to it.
  void begin_next(ImportOptions options);

 private:
  void read_ledger();
  void add_default_policies(std::vector<TimedEvent>& events) const;
  void index_blocks_reaching(Instant time);
  void finish_block();
  ObservedJob job_in(RowNumber row);
  std::vector<TimedEvent> new_config_changes(const std::vector<TimedEvent>& earlier);
  void describe_batch();

  LedgerPath path_;
  ImportOptions options_;
  std::optional<Journal> journal_;  // only during an import
  // The ledger, as of `known_head_`.
  LedgerHead known_head_;
  std::optional<ObservedHistory> history_;
  std::vector<TimedEvent> config_changes_;
  std::vector<ObservedHistory::Block> unindexed_;  // the one that reaches furthest is last
  JobIndex index_;
  std::vector<bool> standing_;
  // The import in hand.
  JobBlockBuilder builder_;
  Findings findings_;
  BatchEnd batch_;
  Instant first_end_ = never;
  Instant last_submit_ = Instant::min();
  std::set<InputFormat> formats_;
};

// Undoes an import by a record that says so. Rows that it had hidden count again.
ImportResult void_import(const LedgerPath& folder, ImportId id, const Progress& progress = {});

// Which rows count, worked out afresh from the rows of the imports that stand, `without` one.
std::vector<bool> standing_from_rows(const ObservedHistory& history, std::optional<ImportId> without,
                                     const Progress& progress);

}  // namespace fairledger
