#include "daemon/rpc/inbox.h"

#include <sys/eventfd.h>

namespace fairledger::rpc {

Inbox::Inbox() : wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wakeup_.is_open()) {
    fail_to("make an eventfd");
  }
}

void Inbox::post(Work work) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(work));
  if (waiting_.size() == 1) {
    ::eventfd_write(wakeup_.get(), 1);
  }
}

std::vector<Inbox::Work> Inbox::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

}  // namespace fairledger::rpc
