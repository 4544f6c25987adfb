#pragma once

#include <chrono>

#include "daemon/follow/kubernetes/api.h"

namespace fairledger::kubernetes {

// The right to bind, which one daemon of a cluster has at a time. Each goes by its own clock, so theirs need not agree.
class Lease {
 public:
  // Others take a lease that has not changed for `length`. Its holder stops earlier, by the longest that a bind takes.
  static constexpr std::chrono::seconds length{15};
  static constexpr std::chrono::seconds longest_bind{5};

  // A daemon that starts again on the same ledger has the same name, and so need not wait for its own lease.
  Lease(Api& api, const std::filesystem::path& ledger);

  // Throws if the server cannot be asked.
  void step();
  bool is_held() const { return Steady::now() < held_until_; }
  // Empty unless another has it.
  std::string other_holder() const { return holder_ == name_ ? "" : holder_; }
  // So that another need not wait. No bind may be on its way.
  void release();

 private:
  using Steady = std::chrono::steady_clock;

  void take_answer(Exchange& exchange);
  Call claim_for(const std::string& holder) const;

  Api& api_;
  std::string name_;
  std::unique_ptr<Exchange> exchange_;
  bool is_claiming_ = false;
  bool claims_next_ = false;
  Steady::time_point asked_at_;
  Steady::time_point ask_at_;
  Steady::time_point held_until_;
  // As last read.
  std::string version_;
  std::string holder_;
  Steady::time_point expires_;
};

}  // namespace fairledger::kubernetes
