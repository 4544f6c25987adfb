#pragma once

#include <concepts>
#include <filesystem>

namespace rocksdb {
class Env;
}

namespace fairledger {

// Where a ledger lies. Any path converts to one.
struct LedgerPath {
  // With `through`, which must outlive the ledger's use, every write, sync and rename goes through that.
  LedgerPath(const std::convertible_to<std::filesystem::path> auto& path, rocksdb::Env* through = nullptr)
      : folder(path), env(through) {}

  std::filesystem::path folder;
  rocksdb::Env* env;
};

}  // namespace fairledger
