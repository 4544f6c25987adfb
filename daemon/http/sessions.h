#pragma once

#include <deque>

#include "daemon/http/message.h"
#include "daemon/service/tokens.h"

namespace fairledger::http {

// Those who have signed in to the console. A session's cookie is no token: it can only read, and it ends with its
// token, with the daemon, or after its time.
class Sessions {
 public:
  Sessions(const service::Tokens& tokens, const std::filesystem::path& ledger, Duration length)
      : tokens_(tokens), ledger_(std::filesystem::absolute(ledger)), length_(length) {}

  // These two return the value for Set-Cookie.
  std::string begin(const Digest& secret, const Request& request);
  std::string end(const Request& request);
  service::CallerPointer find(const Request& request) const;
  // For a request whose session is not found. Empty if it never had one.
  std::string why_ended(const Request& request) const;
  // Ends for good the sessions whose tokens can no longer read.
  void review_tokens();

 private:
  struct Session {
    Digest id;
    std::optional<Digest> secret;  // none once it was withdrawn
    std::chrono::steady_clock::time_point ends;
  };

  std::string cookie_name(const Request& request) const;
  std::optional<Digest> id_in(const Request& request) const;
  const Session* session_of(const Request& request) const;
  service::CallerPointer reader_of(const Session& session) const;

  const service::Tokens& tokens_;
  std::string ledger_;
  Duration length_;
  std::deque<Session> sessions_;  // oldest first
};

}  // namespace fairledger::http
