#pragma once

#include <deque>

#include "daemon/service/tokens.h"

namespace fairledger::http {

// Those who have signed in to the console. A session's cookie is no token: it can only read, and it ends with its
// token, with the daemon, or after twelve hours.
class Sessions {
 public:
  explicit Sessions(const service::Tokens& tokens) : tokens_(tokens) {}

  // These two return the value for Set-Cookie.
  std::string begin(const Digest& secret, bool is_tls);
  std::string end(std::string_view cookies);
  service::CallerPointer find(std::string_view cookies) const;

 private:
  struct Session {
    Digest id;
    Digest secret;
    std::chrono::steady_clock::time_point ends;
  };

  const service::Tokens& tokens_;
  std::deque<Session> sessions_;  // oldest first
};

}  // namespace fairledger::http
