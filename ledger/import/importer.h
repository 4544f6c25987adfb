#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ledger/history/observed_history.h"
#include "ledger/import/input/cluster_files.h"
#include "ledger/import/input/reading.h"

namespace fairledger {

struct ImportResult {
  LedgerHead ledger;
  BatchEnd batch;
  std::vector<std::string> warnings;
  std::vector<std::string> effects_on_past;  // how it changes what was recorded before
  std::vector<SetAside> unsettled;           // by this import or an earlier one
};

// Imports into an observed ledger, which it makes if need be. It holds the ledger's lock from the start of an import
// to its commit(), without which the ledger stays as it was. After it has thrown, make another.
class Importer {
 public:
  Importer(const LedgerPath& folder, ImportOptions options);
  ~Importer();

  void read(Input& input, const ReadOptions& options);
  // Each file in it but the hidden ones, and none of its subfolders.
  void read_folder(const std::filesystem::path& folder, const ReadOptions& options, const Progress& progress = {});
  // Refuses another cluster than the ledger's. An empty name says nothing.
  void name_cluster(std::string_view name);
  // For a caller that finds the jobs itself.
  void name_source(std::string name, InputFormat format);
  Findings& findings();
  void add(const ObservedJob& job);
  // Refuses a row that contradicts the record, unless the import amends.
  ImportResult commit();
  // After a commit, starts a further import. What is known of the ledger is kept, unless another has written to it.
  void begin_next(ImportOptions options);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

// Undoes an import by a record that says so. Rows that it had hidden count again.
ImportResult void_import(const LedgerPath& folder, ImportId id, const Progress& progress = {});

}  // namespace fairledger
