#include "ledger/storage/receipts.h"

namespace fairledger {

RetryKey RetryKey::of(std::string_view sender, std::string_view key, std::string_view request) {
  Sha256 sha;
  return {sha.of({sender, "\n", key}), sha.of({request})};
}

const Receipt* Receipts::find(const RetryKey& retry) const {
  const auto found = by_key_.find(retry.key);
  if (found == by_key_.end()) {
    return nullptr;
  }
  if (found->second->retry.request != retry.request) {
    refuse("this idempotency key was used for another request");
  }
  return &found->second->receipt;
}

void Receipts::add(Entry entry) {
  if (entries_.size() == most) {
    by_key_.erase(entries_.front().retry.key);
    entries_.pop_front();
  }
  const Entry& added = entries_.emplace_back(std::move(entry));
  by_key_[added.retry.key] = &added;
}

}  // namespace fairledger
