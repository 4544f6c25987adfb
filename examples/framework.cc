// A small framework over Cap'n Proto RPC. It joins a daemon's cluster, runs some tasks of one CPU each, and leaves.
//
//   build/examples/framework LEDGER/fairledger.sock FRAMEWORK ROLE TASKS
#include <capnp/ez-rpc.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>

#include "schemas/rpc.capnp.h"

using namespace fairledger::schema;

namespace {

constexpr std::int64_t one_cpu = 1000;  // amounts are thousandths

class Scheduler final : public Listener::Server {
 public:
  Scheduler(Cluster::Client cluster, std::string name, std::int64_t tasks, kj::PromiseFulfiller<void>& done)
      : cluster_(std::move(cluster)), name_(std::move(name)), waiting_(tasks), done_(done) {}

 protected:
  // The next update comes once this promise is kept.
  kj::Promise<void> update(UpdateContext call) override {
    kj::Promise<void> answered = kj::READY_NOW;
    for (const Listener::OpenOffer::Reader open : call.getParams().getOffers()) {
      answered = answered.then([this, open] { return answer(open.getOffer()); });
    }
    return answered.then([this] { waiting_ == 0 ? done_.fulfill() : void(); },
                         [this](kj::Exception&& error) { done_.reject(std::move(error)); });
  }

 private:
  // Launches what fits, which declines the rest. A real framework would send the end once the work is done.
  kj::Promise<void> answer(Offer::Reader offer) {
    std::int64_t count = 0;
    for (const Resource::Reader resource : offer.getResources()) {
      count += resource.getKind() == "cpus" ? std::min(resource.getAmount() / one_cpu, waiting_) : 0;
    }
    auto request = cluster_.sendRequest();
    auto events = request.initEvents(count > 0 ? 2 : 1);
    Answer::Builder reply = count > 0 ? events[0].initAccept() : events[0].initDecline();
    reply.setFramework(name_);
    reply.setRole(offer.getRole());
    reply.setAgent(offer.getAgent());
    reply.setUser(offer.getUser());
    reply.initOffers(1).set(0, offer.getId());
    if (count > 0) {
      const std::string id = name_ + "-" + std::to_string(offer.getId());
      TaskGroup::Builder tasks = reply.initTasks(1)[0];
      tasks.setId(id);
      tasks.setCount(count);
      Resource::Builder cpu = tasks.initResources(1)[0];
      cpu.setKind("cpus");
      cpu.setAmount(one_cpu);
      events[1].initTaskEnded().setTask(id);
      waiting_ -= count;
      std::cout << "launching " << count << " on " << offer.getAgent().cStr() << '\n';
    }
    return request.send().ignoreResult();
  }

  Cluster::Client cluster_;
  std::string name_;
  std::int64_t waiting_;
  kj::PromiseFulfiller<void>& done_;
};

void run(const std::string& socket, const char* name, const char* role, std::int64_t tasks) {
  capnp::EzRpcClient client("unix:" + socket);
  kj::WaitScope& loop = client.getWaitScope();
  Cluster::Client cluster = client.getMain<Cluster>();

  auto join = cluster.sendRequest();
  Framework::Builder framework = join.initEvents(1)[0].initFrameworkAdded();
  framework.setId(name);
  framework.initRoles(1).set(0, role);
  join.send().wait(loop);

  auto done = kj::newPromiseAndFulfiller<void>();
  auto subscribe = cluster.subscribeRequest();
  subscribe.setFramework(name);
  subscribe.setListener(kj::heap<Scheduler>(cluster, name, tasks, *done.fulfiller));
  {
    const auto subscription = subscribe.send().wait(loop);
    done.promise.wait(loop);
  }

  auto leave = cluster.sendRequest();
  leave.initEvents(1)[0].setFrameworkRemoved(name);
  leave.send().wait(loop);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: framework SOCKET FRAMEWORK ROLE TASKS\n";
    return 2;
  }
  try {
    run(argv[1], argv[2], argv[3], std::atol(argv[4]));
  } catch (const kj::Exception& error) {
    std::cerr << error.getDescription().cStr() << '\n';
    return 1;
  }
}
