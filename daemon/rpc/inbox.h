#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "ledger/os/descriptor.h"

namespace fairledger::rpc {

// Carries work from any thread to the RPC thread, whose objects no other may touch.
class Inbox {
 public:
  using Work = std::function<void()>;

  Inbox();

  // Empty work asks the thread to end.
  void post(Work work);

  // Becomes readable when there is work. Read it, and then take().
  int wakeup() const { return wakeup_.get(); }
  std::vector<Work> take();

 private:
  Descriptor wakeup_;
  std::mutex mutex_;
  std::vector<Work> waiting_;
};

}  // namespace fairledger::rpc
