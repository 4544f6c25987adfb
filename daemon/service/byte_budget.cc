#include "daemon/service/byte_budget.h"

#include "allocator/error.h"

namespace fairledger::service {

ByteBudget::ByteBudget(std::string what, std::size_t most_bytes) : totals_(std::make_shared<Totals>()) {
  totals_->what = std::move(what);
  totals_->most_bytes = most_bytes;
}

std::shared_ptr<ByteBudget::Claim> ByteBudget::claim(std::string caller) {
  return std::make_shared<Claim>(totals_, std::move(caller));
}

ByteBudget::Claim::~Claim() {
  const std::lock_guard lock(totals_->mutex);
  totals_->bytes -= bytes_;
  if (const auto held = totals_->by_caller.find(caller_); held != totals_->by_caller.end()) {
    held->second -= bytes_;
  }
}

absl::Status ByteBudget::Claim::grow_to(std::size_t bytes, bool may_pass_alone) {
  const std::size_t more = std::max(bytes, bytes_) - bytes_;
  if (more == 0) {
    return absl::OkStatus();
  }
  const std::lock_guard lock(totals_->mutex);
  std::size_t& of_caller = totals_->by_caller[caller_];
  const bool has_room = of_caller + more <= totals_->most_bytes / 2 && totals_->bytes + more <= totals_->most_bytes;
  if (!has_room && (!may_pass_alone || totals_->bytes > bytes_)) {
    return absl::ResourceExhaustedError(
        fmt::format("the daemon holds {} bytes of {} at once, and half as many of one caller; try again later",
                    totals_->most_bytes, totals_->what));
  }
  bytes_ += more;
  of_caller += more;
  totals_->bytes += more;
  return absl::OkStatus();
}

}  // namespace fairledger::service
