#pragma once

#include <mutex>

#include "ledger/journal.h"

namespace fairledger::service {

// Each role's use, waiting and budgets, for Prometheus. They are worked out again only when the ledger has grown, or
// the prices have changed. Any thread may call it.
class RoleMetrics {
 public:
  // The path may be empty.
  std::string text(const Journal& journal, const std::filesystem::path& rates_file);

 private:
  std::mutex mutex_;
  LedgerHead head_;
  std::optional<Rates> rates_;
  std::string text_;
};

}  // namespace fairledger::service
