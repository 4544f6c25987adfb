#include "daemon/rpc/server.h"

#include <capnp/rpc-twoparty.h>

#include <kj/async-io.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include "daemon/rpc/cluster.h"
#include "daemon/rpc/paced_stream.h"
#include "daemon/rpc/socket_address.h"

namespace fairledger::rpc {
namespace {

namespace fs = std::filesystem;

Descriptor listen_on(const fs::path& path) {
  const SocketAddress address(path);
  const auto new_socket = [] { return Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); };
  if (fs::is_socket(path) && !address.connect(new_socket()) && errno == ECONNREFUSED) {
    fs::remove(path);
  }
  Descriptor socket = new_socket();
  if (!address.bind(socket) || ::listen(socket.get(), SOMAXCONN) != 0) {
    fail_to("listen on " + quote(path.native()));
  }
  fs::permissions(path, fs::perms::all);  // the caller's Unix user decides
  return socket;
}

struct Connection {
  static constexpr std::size_t max_words = 2 * service::max_batch_bytes / sizeof(capnp::word);

  Connection(kj::Own<kj::AsyncIoStream> accepted, schema::Cluster::Client cluster)
      : stream(std::move(accepted)),
        network(*stream, capnp::rpc::twoparty::Side::SERVER, {.traversalLimitInWords = max_words}),
        system(capnp::makeRpcServer(network, std::move(cluster))) {
    system.setFlowLimit(max_words);
  }

  kj::Own<kj::AsyncIoStream> stream;
  capnp::TwoPartyVatNetwork network;
  capnp::RpcSystem<capnp::rpc::twoparty::VatId> system;
};

// The connections of one caller, or of all strangers.
struct Party {
  explicit Party(kj::Timer& timer) : large_reads(timer) {}

  LargeReads large_reads;
  std::size_t connections = 0;
};

class Loop final : kj::TaskSet::ErrorHandler {
 public:
  Loop(const service::Services& services, std::shared_ptr<Inbox> inbox, std::size_t max_connections)
      : services_(services), inbox_(std::move(inbox)), max_connections_(max_connections) {}

  void run(const Descriptor& socket) {
    kj::Own<kj::ConnectionReceiver> receiver = io_.lowLevelProvider->wrapListenSocketFd(socket.get());
    kj::Own<kj::AsyncInputStream> wakeup = io_.lowLevelProvider->wrapInputFd(inbox_->wakeup());
    kj::TaskSet tasks(*this);
    tasks.add(accept_forever(*receiver, tasks));
    for (bool goes_on = true; goes_on;) {
      std::uint64_t rings = 0;
      wakeup->read(&rings, sizeof rings).wait(io_.waitScope);
      for (const Inbox::Work& work : inbox_->take()) {
        work ? work() : void(goes_on = false);
      }
    }
    io_.waitScope.poll();  // the last replies
  }

 private:
  void taskFailed(kj::Exception&& error) override { spdlog::warn("RPC: {}", error.getDescription().cStr()); }

  kj::Promise<void> accept_forever(kj::ConnectionReceiver& receiver, kj::TaskSet& tasks) {
    return receiver.accept()
        .then([this, &tasks](kj::Own<kj::AsyncIoStream> stream) -> kj::Promise<void> {
          tasks.add(serve(std::move(stream)));
          return kj::READY_NOW;
        })
        .catch_([this](kj::Exception&& error) {  // as when there are no descriptors left
          taskFailed(std::move(error));
          return io_.provider->getTimer().afterDelay(100 * kj::MILLISECONDS);
        })
        .then([this, &receiver, &tasks] { return accept_forever(receiver, tasks); });
  }

  kj::Promise<void> serve(kj::Own<kj::AsyncIoStream> stream) {
    ucred peer{};
    uint size = sizeof peer;
    stream->getsockopt(SOL_SOCKET, SO_PEERCRED, &peer, &size);
    const Identity identity = [&tokens = services_.tokens, user = peer.uid] { return tokens.find(user); };
    const service::CallerPointer caller = identity();
    Party& party = parties_.try_emplace(caller == nullptr ? "" : caller->name, io_.provider->getTimer()).first->second;
    const bool is_own = caller != nullptr && caller->is_daemons_user;
    if (connections_ >= max_connections_ || (!is_own && 2 * party.connections >= max_connections_)) {
      return kj::READY_NOW;
    }
    auto connection =
        kj::heap<Connection>(party.large_reads.paced(std::move(stream)),
                             new_cluster(std::make_shared<Context>(Context{services_, inbox_}), identity));
    kj::Promise<void> over = connection->network.onDisconnect();
    if (caller == nullptr) {  // a stranger stays only long enough to be told why
      over = over.exclusiveJoin(io_.provider->getTimer().afterDelay(1 * kj::SECONDS));
    }
    ++connections_;
    ++party.connections;
    return over.attach(std::move(connection), kj::defer([this, &party] {
                         --connections_;
                         --party.connections;
                       }));
  }

  kj::AsyncIoContext io_ = kj::setupAsyncIo();
  const service::Services& services_;
  std::shared_ptr<Inbox> inbox_;
  std::size_t max_connections_;
  std::size_t connections_ = 0;
  std::map<std::string, Party> parties_;
};

}  // namespace

Server::Server(fs::path socket, const service::Services& services, std::size_t max_connections)
    : socket_(std::move(socket)),
      inbox_(std::make_shared<Inbox>()),
      thread_([&services, max_connections, inbox = inbox_, listening = listen_on(socket_)] {
        Loop(services, inbox, max_connections).run(listening);
      }) {}

Server::~Server() {
  inbox_->post({});
  thread_.join();
  std::error_code ignored;  // the next daemon replaces it
  fs::remove(socket_, ignored);
}

}  // namespace fairledger::rpc
