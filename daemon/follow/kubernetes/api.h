#pragma once

#include <memory>
#include <string>

#include "daemon/follow/kubernetes/credentials.h"

namespace fairledger::follow {
class Transfer;
}

namespace fairledger::kubernetes {

struct Call {
  std::string path;
  std::string method = "GET";
  std::string body;
  Duration timeout = std::chrono::seconds(10);
};

namespace status {
constexpr long ok = 200;
constexpr long bad_request = 400;
constexpr long unauthorized = 401;
constexpr long forbidden = 403;
constexpr long not_found = 404;
constexpr long conflict = 409;
constexpr long gone = 410;
constexpr long too_many_requests = 429;
constexpr long server_error = 500;
}  // namespace status

class Api;

// One request on its way. It is abandoned when this goes.
class Exchange {
 public:
  Exchange(Api& api, const Call& call);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  bool is_done() const;
  // 0 until the answer begins.
  long status() const;
  // What has come since the last call.
  std::string take_body();

  // The rest is for one that is done.
  bool has_succeeded() const;
  bool has_timed_out() const;
  std::string failure() const;
  // Unless it has succeeded. What the user must mend is bad input, and the rest is the environment's.
  void throw_if_failed() const;

 private:
  std::unique_ptr<follow::Transfer> transfer_;
};

// A cluster's API server. One thread calls it, and it outlives its exchanges.
class Api {
 public:
  // Refuses an address that is neither HTTPS nor on this machine.
  explicit Api(Access access);
  ~Api();

  // It has no secret in it.
  const std::string& address() const;
  // A request to stop ends a plugin, and finish().
  void heed(std::stop_token stop);
  // Moves all exchanges on, after waiting at most this long for something to do.
  void poll(Duration patience);
  void finish(const Exchange& exchange);

 private:
  friend class Exchange;
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

std::string url_escaped(std::string_view text);

}  // namespace fairledger::kubernetes
