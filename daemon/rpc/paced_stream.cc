#include "daemon/rpc/paced_stream.h"

#include <utility>

namespace fairledger::rpc {

class LargeReads::Stream final : public kj::AsyncIoStream {
 public:
  Stream(LargeReads& reads, kj::Own<kj::AsyncIoStream> inner) : reads_(reads), inner_(std::move(inner)) {}

  // A message's buffer takes memory only as it is filled.
  kj::Promise<std::size_t> tryRead(void* buffer, std::size_t least, std::size_t most) override {
    if (least <= large_bytes) {
      return inner_->tryRead(buffer, least, most);
    }
    auto turn = kj::newPromiseAndFulfiller<void>();
    kj::Promise<void> before = reads_.last_turn_.addBranch();
    // A turn ends when its fulfiller goes, however the read ends.
    kj::Promise<void> ended = turn.promise.catch_([](const kj::Exception& /*dropped*/) {});
    reads_.last_turn_ =
        reads_.last_turn_.addBranch().then([ended = std::move(ended)]() mutable { return std::move(ended); }).fork();
    return before
        .then([=, this] { return reads_.timer_.timeoutAfter(10 * kj::SECONDS, inner_->tryRead(buffer, least, most)); })
        .attach(std::move(turn.fulfiller))
        .eagerlyEvaluate(nullptr);
  }

  kj::Promise<void> write(const void* buffer, std::size_t size) override { return inner_->write(buffer, size); }
  kj::Promise<void> write(kj::ArrayPtr<const kj::ArrayPtr<const kj::byte>> pieces) override {
    return inner_->write(pieces);
  }
  kj::Promise<void> whenWriteDisconnected() override { return inner_->whenWriteDisconnected(); }
  void shutdownWrite() override { inner_->shutdownWrite(); }
  void getsockopt(int level, int option, void* value, unsigned* length) override {
    inner_->getsockopt(level, option, value, length);
  }

 private:
  static constexpr std::size_t large_bytes = std::size_t{256} << 10U;

  LargeReads& reads_;
  kj::Own<kj::AsyncIoStream> inner_;
};

kj::Own<kj::AsyncIoStream> LargeReads::paced(kj::Own<kj::AsyncIoStream> stream) {
  return kj::heap<Stream>(*this, std::move(stream));
}

}  // namespace fairledger::rpc
