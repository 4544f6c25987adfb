#pragma once

#include <vector>

#include "ledger/history/observed_history.h"

namespace fairledger {

// What a ledger holds.
struct LedgerSummary {
  LedgerHead ledger;
  Notes notes;
  Opening opening;
  Period span = Period::nothing();
  std::uint64_t jobs = 0;
  std::uint64_t roles = 0;  // that have jobs or tasks; likewise users
  std::uint64_t users = 0;
  std::uint64_t cycles = 0;
  std::uint64_t offers = 0;
  std::vector<ObservedHistory::Import> imports;
  std::vector<SetAside> set_aside;  // that bear on the period, and are not settled

  std::uint64_t agents = 0;
  Resources cluster;
  PolicyDocument policy;
  Versions versions;
  std::vector<BillingEntry> billing_entries;
};

// It counts what was submitted or decided in the period, and gives the cluster and the policy at its end.
LedgerSummary summarize(const Journal& journal, const Period& period, const Zone& zone, const Progress& progress = {});

}  // namespace fairledger
