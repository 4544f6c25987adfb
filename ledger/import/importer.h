#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ledger/import/cluster_files.h"
#include "ledger/import/job_index.h"
#include "ledger/import/reading.h"
#include "ledger/observed_history.h"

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

// One import into an observed ledger, which it makes if need be. Without commit(), the ledger stays as it was.
class Importer {
 public:
  Importer(const LedgerPath& folder, ImportOptions options);

  void read(Input& input, const ReadOptions& options);
  // For a caller that finds the jobs itself.
  void name_source(std::string name, InputFormat format);
  Findings& findings() { return findings_; }
  void add(const ObservedJob& job);

  ImportResult commit();

 private:
  void index_blocks_reaching(Instant time);
  void finish_block();
  ObservedJob job_in(RowNumber row);
  std::vector<TimedEvent> new_setting(const std::vector<TimedEvent>& earlier);
  void describe_batch();

  ImportOptions options_;
  Journal journal_;
  ObservedHistory history_;
  std::vector<ObservedHistory::Block> unindexed_;  // the one that reaches furthest is last
  JobIndex index_;
  std::vector<bool> standing_;
  JobBlockBuilder builder_;
  Findings findings_;
  BatchEnd batch_;
  Instant first_end_ = never;
  Instant last_submit_ = Instant::min();
  bool has_mesos_ = false;
};

// Undoes an import by a record that says so. Rows that it had hidden count again.
ImportResult void_import(const LedgerPath& folder, ImportId id, const Progress& progress = {});

// Which rows count, worked out afresh from the rows of the imports that stand, `without` one.
std::vector<bool> standing_from_rows(const ObservedHistory& history, std::optional<ImportId> without,
                                     const Progress& progress);

}  // namespace fairledger
