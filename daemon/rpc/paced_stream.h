#pragma once

#include <kj/async-io.h>

namespace fairledger::rpc {

// Lets some connections read large messages only one at a time, so that their number does not multiply the memory.
class LargeReads {
 public:
  explicit LargeReads(kj::Timer& timer) : timer_(timer) {}

  // A stream that stalls within a large message is disconnected. It must not outlive this.
  kj::Own<kj::AsyncIoStream> paced(kj::Own<kj::AsyncIoStream> stream);

 private:
  class Stream;

  kj::Timer& timer_;
  kj::ForkedPromise<void> last_turn_ = kj::Promise<void>(kj::READY_NOW).fork();
};

}  // namespace fairledger::rpc
