#include "daemon/rpc/inbox.h"

#include <sys/eventfd.h>

namespace fairledger::rpc {

Inbox::Inbox() : bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_.is_open()) {
    fail_to("make an eventfd");
  }
}

void Inbox::post(Work work) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(work));
  if (waiting_.size() == 1) {
    ::eventfd_write(bell_.get(), 1);
  }
}

std::vector<Inbox::Work> Inbox::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

}  // namespace fairledger::rpc
