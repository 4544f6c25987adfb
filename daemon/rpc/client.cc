#include "daemon/rpc/client.h"

#include <capnp/ez-rpc.h>

#include <kj/async-io.h>

#include "daemon/rpc/socket_address.h"
#include "ledger/storage/billing_fields.h"
#include "schemas/rpc.capnp.h"

namespace fairledger::rpc {

void record(const std::filesystem::path& socket, const BillingEntry& entry) {
  const Descriptor connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!SocketAddress(socket).connect(connection)) {
    fail_to("reach the ledger's daemon at " + quote(socket.native()));
  }
  try {
    capnp::EzRpcClient client(connection.get());
    auto request = client.getMain<schema::Cluster>().recordRequest();
    storage::write(request.initEntry(), entry);
    request.send().wait(client.getWaitScope());
  } catch (const kj::Exception& error) {
    const std::string_view cause = error.getDescription().cStr();
    throw Error(cause.find("bad input: ") == std::string_view::npos ? Error::Kind::environment : Error::Kind::bad_input,
                fmt::format("the ledger's daemon did not confirm the entry: {}", cause));
  }
}

void ask_for_tick(const std::filesystem::path& socket) {
  const Descriptor connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (SocketAddress(socket).connect(connection)) {
    capnp::EzRpcClient client(connection.get());
    client.getMain<schema::Cluster>()
        .tickRequest()
        .send()
        .ignoreResult()
        .catch_([](const kj::Exception& /*refusal*/) {})
        .exclusiveJoin(client.getIoProvider().getTimer().afterDelay(5 * kj::SECONDS))
        .wait(client.getWaitScope());
  }
}

}  // namespace fairledger::rpc
