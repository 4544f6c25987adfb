#pragma once

#include <memory>
#include <thread>

#include "daemon/service/services.h"

namespace fairledger::rpc {

class Inbox;

// Serves schemas/rpc.capnp on a Unix socket, from a thread of its own, for as long as it lives.
class Server {
 public:
  // Replaces a socket that nobody listens on, and refuses any other file.
  Server(std::filesystem::path socket, const service::Services& services, std::size_t max_connections);
  ~Server();

 private:
  std::filesystem::path socket_;
  std::shared_ptr<Inbox> inbox_;
  std::thread thread_;
};

}  // namespace fairledger::rpc
