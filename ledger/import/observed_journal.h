#pragma once

#include <thread>

#include "ledger/journal.h"

namespace fairledger {

// Opens an observed ledger for writing. Imports take turns, also while the first of them is making the ledger.
inline Journal observed_journal(const LedgerPath& path, bool may_create) {
  constexpr std::chrono::seconds patience(120);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (may_create && !Journal::exists(path.folder)) {
    try {
      return Journal::create(path, {HistoryKind::observed});
    } catch (const LedgerInUse&) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::bad_input || !Journal::exists(path.folder)) {
        throw;
      }
    }
  }
  if (Journal::read(path.folder).opening().kind != HistoryKind::observed) {
    refuse("{} holds the allocator's own cycles; imported history needs a ledger of its own",
           quote(path.folder.native()));
  }
  return Journal::write(path, patience);
}

}  // namespace fairledger
