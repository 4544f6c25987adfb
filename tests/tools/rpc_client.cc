// The daemon's RPC interface for tests that are not written in C++. With SECRET in the environment, it takes that
// token.
//
//   rpc_client SOCKET send [KEY]          sends the JSON Lines on its input as one batch, and prints the ledger's size
//   rpc_client SOCKET listen FRAMEWORK    prints each update as a line of JSON, until it is killed
//   rpc_client SOCKET flood FRAMEWORK     subscribes 10,000 times, prints how many were let in, and holds those
//   rpc_client SOCKET policy
#include <capnp/compat/json.h>
#include <capnp/ez-rpc.h>

#include <iostream>

#include "ledger/import/native.h"
#include "ledger/storage/event_fields.h"
#include "schemas/rpc.capnp.h"

namespace fairledger {
namespace {

class Printer final : public schema::Listener::Server {
 protected:
  kj::Promise<void> update(UpdateContext call) override {
    std::cout << capnp::JsonCodec().encode(call.getParams()).cStr() << '\n' << std::flush;
    return kj::READY_NOW;
  }
};

class Silent final : public schema::Listener::Server {
 protected:
  kj::Promise<void> update(UpdateContext /*call*/) override { return kj::READY_NOW; }
};

void flood(schema::Cluster::Client& cluster, const std::string& framework, kj::WaitScope& loop) {
  constexpr int count = 10'000;
  std::vector<capnp::RemotePromise<schema::Cluster::SubscribeResults>> asked;
  for (int number = 0; number < count; ++number) {
    auto request = cluster.subscribeRequest();
    request.setFramework(framework);
    request.setListener(kj::heap<Silent>());
    asked.push_back(request.send());
  }
  std::vector<schema::Subscription::Client> held;
  for (auto& answer : asked) {
    static_cast<void>(kj::runCatchingExceptions([&] { held.push_back(answer.wait(loop).getSubscription()); }));
  }
  std::cout << held.size() << '\n' << std::flush;
  kj::NEVER_DONE.wait(loop);
}

std::uint64_t send(schema::Cluster::Client& cluster, const std::string& key, kj::WaitScope& loop) {
  NativeParser parser{Zone()};
  std::vector<Event> events;
  for (std::string line; std::getline(std::cin, line);) {
    events.push_back(parser.parse_event(line).value());
  }
  auto request = cluster.sendRequest();
  request.setIdempotencyKey(key);
  auto list = request.initEvents(static_cast<unsigned>(events.size()));
  for (unsigned index = 0; index < list.size(); ++index) {
    storage::write(list[index], events[index]);
  }
  return request.send().wait(loop).getSize();
}

void run(const std::string& socket, const std::string& command, const std::string& argument) {
  capnp::EzRpcClient client("unix:" + socket);
  kj::WaitScope& loop = client.getWaitScope();
  schema::Cluster::Client cluster = client.getMain<schema::Cluster>();
  if (const char* const secret = std::getenv("SECRET")) {
    auto request = cluster.withTokenRequest();
    request.setSecret(secret);
    cluster = request.send().wait(loop).getCluster();
  }
  if (command == "send") {
    std::cout << send(cluster, argument, loop) << '\n';
  } else if (command == "flood") {
    flood(cluster, argument, loop);
  } else if (command == "policy") {
    std::cout << cluster.policyRequest().send().wait(loop).getJson().cStr() << '\n';
  } else {
    auto request = cluster.subscribeRequest();
    request.setFramework(argument);
    request.setListener(kj::heap<Printer>());
    const auto subscription = request.send().wait(loop);
    kj::NEVER_DONE.wait(loop);
  }
}

}  // namespace
}  // namespace fairledger

int main(int argc, char** argv) {
  std::vector<std::string> words(argv, argv + argc);
  words.resize(4);
  try {
    fairledger::run(words[1], words[2], words[3]);
  } catch (const kj::Exception& error) {
    std::cerr << error.getDescription().cStr() << '\n';
    return 1;
  }
}
