#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <span>
#include "ledger/history/observed_history.h"
#include "ledger/status.h"

namespace fairledger {

std::vector<ObservedWorkload> ObservedHistory::workloads() const {
  std::vector<ObservedWorkload> all;
  absl::flat_hash_map<JobId, std::size_t> places;
  const auto take = [&](ObservedWorkload& workload) {
    workload.check();
    if (const auto [place, is_new] = places.try_emplace(workload.uid, all.size()); is_new) {
      all.push_back(std::move(workload));
    } else if (workload.seen >= all[place->second].seen) {
      all[place->second] = std::move(workload);
    }
  };
  for (const Import& import : imports_) {
    for (const LedgerSize position : import.voided_at ? std::span<const LedgerSize>() : import.batch.workload_blocks) {
      Record record = journal_.at(position);
      auto* const block = std::get_if<WorkloadBlock>(&record.body);
      if (block == nullptr) {
        report_damage("record {} should hold Workloads, and does not", position);
      }
      std::ranges::for_each(block->workloads, take);
    }
  }
  std::ranges::stable_sort(all, {}, &ObservedWorkload::created);
  return all;
}

}  // namespace fairledger
