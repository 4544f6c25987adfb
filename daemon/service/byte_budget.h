#pragma once

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace fairledger::service {

// Counts the bytes that callers make the daemon hold. One caller gets half at most. Any thread may call it.
class ByteBudget {
 public:
  // Gives its bytes back when it goes, which may be after the budget has.
  class Claim;

  // `what` names the bytes in a refusal.
  ByteBudget(std::string what, std::size_t most_bytes);

  // An empty one.
  std::shared_ptr<Claim> claim(std::string caller);

 private:
  struct Totals {
    std::string what;
    std::size_t most_bytes;
    std::mutex mutex;
    std::size_t bytes = 0;
    std::map<std::string, std::size_t> by_caller;
  };

  std::shared_ptr<Totals> totals_;
};

class ByteBudget::Claim {
 public:
  Claim(std::shared_ptr<Totals> totals, std::string caller) : totals_(std::move(totals)), caller_(std::move(caller)) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  // ResourceExhausted if there is no room. With `may_pass_alone`, any size will do while nothing else is held.
  absl::Status grow_to(std::size_t bytes, bool may_pass_alone = true);

 private:
  std::shared_ptr<Totals> totals_;
  std::string caller_;
  std::size_t bytes_ = 0;
};

// Requests that are being read or wait for their answer. Large ones never take the room of small ones.
class RequestBudget {
 public:
  // `bytes` may be unknown, and then counts as large.
  std::shared_ptr<ByteBudget::Claim> claim(std::string caller, std::optional<std::uint64_t> bytes) {
    return (bytes.value_or(UINT64_MAX) <= small_bytes ? small_ : large_).claim(std::move(caller));
  }

 private:
  static constexpr std::size_t small_bytes = std::size_t{64} << 10U;

  ByteBudget small_{"small requests", std::size_t{16} << 20U};
  ByteBudget large_{"large requests", std::size_t{32} << 20U};
};

}  // namespace fairledger::service
