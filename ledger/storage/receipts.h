#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <string_view>
#include <vector>

#include "ledger/record.h"
#include "ledger/storage/merkle.h"

namespace fairledger {

// What makes a retry of a request apply once.
struct RetryKey {
  // Each sender has keys of its own.
  static RetryKey of(std::string_view sender, std::string_view key, std::string_view request);

  Digest key{};
  Digest request{};
};

// The reply to a batch of events.
struct Receipt {
  LedgerSize size = 0;  // of the ledger, after them
  Instant time;
  std::uint32_t events = 0;
  std::vector<std::uint32_t> lost;  // the numbers of the answers that came after a competitor's
};

// The receipts of the latest requests that had a key.
class Receipts {
 public:
  static constexpr std::size_t most = 100'000;
  struct Entry {
    RetryKey retry;
    Receipt receipt;
  };

  // Null if the key is new. Refuses a key that came with another request.
  const Receipt* find(const RetryKey& retry) const;
  bool has(const RetryKey& retry) const { return by_key_.contains(retry.key); }
  void add(Entry entry);

 private:
  std::deque<Entry> entries_;  // oldest first
  absl::flat_hash_map<Digest, const Entry*> by_key_;
};

}  // namespace fairledger
