#include "ledger/import/importer.h"
#include "ledger/import/merge/reconciler.h"
#include "ledger/import/merge/row_writer.h"
#include "ledger/import/observed_journal.h"

namespace fairledger {

ImportResult void_import(const LedgerPath& folder, ImportId id, const Progress& progress) {
  Journal journal = observed_journal(folder, /*may_create=*/false);
  const ObservedHistory history(journal);
  if (number(id) == 0 || number(id) > history.imports().size()) {
    refuse("there is no import {}; `info` lists them", number(id));
  }
  if (history.imports()[number(id) - 1].voided_at) {
    refuse("import {} is void already", number(id));
  }
  const Recounted recounted = recount_rows(history, id, progress);
  std::vector<RowNumber> retired;
  std::vector<RowNumber> restored;
  for (RowNumber row = 0; row < recounted.standing.size(); ++row) {
    if (history.standing()[row] && !recounted.standing[row]) {
      retired.push_back(row);
    } else if (!history.standing()[row] && recounted.standing[row]) {
      restored.push_back(row);
    }
  }
  BatchEnd batch{.size_before = journal.head().size,
                 .import = id,
                 .voids = true,
                 .retired = as_ranges(std::move(retired)),
                 .restored = as_ranges(std::move(restored))};
  RowWriter writer;
  for (const SightedRow& row : recounted.derived) {
    writer.add_derived(row, journal, batch);
  }
  writer.finish_block(journal, batch);
  journal.append({Instant(), batch});
  journal.commit();
  journal.settle();
  return {journal.head(), batch};
}

}  // namespace fairledger
