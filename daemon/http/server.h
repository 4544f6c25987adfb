#pragma once

#include <filesystem>

#include "daemon/http/message.h"

namespace fairledger::http {

struct ServerOptions {
  std::string listen = "127.0.0.1:7420";
  std::filesystem::path certificate;  // with `key`, for TLS
  std::filesystem::path key;
  bool allow_plain_http = false;  // beyond loopback
  std::size_t max_connections = 4096;
  Duration idle_timeout = std::chrono::seconds(60);
  std::size_t max_waiting_connections = 256;  // beyond the others, until they say who is calling
};

// The daemon's main thread: HTTP/1.1, signals and a timer.
class Server {
 public:
  struct Hooks {
    std::function<void()> each_second;
    std::function<void()> on_reload;  // SIGHUP
    std::function<void()> on_stop;    // the responses that it causes are still sent
  };

  // Listens from here on, and holds signals for run().
  explicit Server(const ServerOptions& options);
  ~Server();

  std::string url() const;
  // Until SIGTERM, SIGINT or stop().
  void run(Handler& handler, const Hooks& hooks);
  // From any thread.
  void stop();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace fairledger::http
