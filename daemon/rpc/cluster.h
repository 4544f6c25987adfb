#pragma once

#include "daemon/rpc/inbox.h"
#include "daemon/service/services.h"
#include "schemas/rpc.capnp.h"

// The objects of schemas/rpc.capnp. All here belongs to the RPC thread.
namespace fairledger::rpc {

// Asked at every call and every update, so that a token which is withdrawn stops working at once.
using Identity = std::function<service::CallerPointer()>;

// Lets the allocator's thread call back an object of the RPC thread that may have gone meanwhile.
template <class Value>
class Callback {
 public:
  Callback(std::shared_ptr<Inbox> inbox, std::function<void(Value)> receive)
      : inbox_(std::move(inbox)), receive_(std::make_shared<std::function<void(Value)>>(std::move(receive))) {}

  // For any thread.
  std::function<void(Value)> sender() const {
    return [inbox = inbox_, weak = std::weak_ptr(receive_)](Value value) {
      inbox->post([weak, value = std::move(value)]() mutable {
        if (const auto receive = weak.lock()) {
          (*receive)(std::move(value));
        }
      });
    };
  }

 private:
  std::shared_ptr<Inbox> inbox_;
  std::shared_ptr<std::function<void(Value)>> receive_;
};

// What all objects of one connection share.
struct Context {
  const service::Services& services;
  std::shared_ptr<Inbox> inbox;
  std::size_t subscriptions = 0;
};

schema::Cluster::Client new_cluster(std::shared_ptr<Context> context, Identity identity);

// `begun` hears whether there was room for it.
schema::Subscription::Client new_subscription(std::shared_ptr<Context> context, Identity identity,
                                              FrameworkId framework, schema::Listener::Client listener,
                                              kj::Own<kj::PromiseFulfiller<absl::Status>> begun);

}  // namespace fairledger::rpc
