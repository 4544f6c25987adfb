#include "daemon/http/sessions.h"

#include "allocator/text.h"
#include "daemon/service/secrets.h"
#include "ledger/text/time_text.h"

namespace fairledger::http {
namespace {

constexpr std::size_t most_sessions = 1000;

}  // namespace

// A browser keeps no cookies apart by port, so the name tells the daemons of one host apart.
std::string Sessions::cookie_name(const Request& request) const {
  return fmt::format("fairledger_session_{:.8}=", to_hex(service::Tokens::digest_of(request.host + ledger_)));
}

// Ids are compared as digests, so the time of a comparison tells nothing about them.
std::optional<Digest> Sessions::id_in(const Request& request) const {
  const std::string name = request.cookie.empty() ? "" : cookie_name(request);
  for (const std::string_view cookie : split(request.cookie, ";")) {
    if (cookie.starts_with(name)) {
      return service::Tokens::digest_of(cookie.substr(name.size()));
    }
  }
  return std::nullopt;
}

const Sessions::Session* Sessions::session_of(const Request& request) const {
  const auto found = std::ranges::find(sessions_, id_in(request).value_or(Digest()), &Session::id);
  return found == sessions_.end() ? nullptr : &*found;
}

service::CallerPointer Sessions::reader_of(const Session& session) const {
  const service::CallerPointer caller = session.secret ? tokens_.find(*session.secret) : nullptr;
  return caller != nullptr && caller->may_read() ? caller : nullptr;
}

std::string Sessions::begin(const Digest& secret, const Request& request) {
  if (sessions_.size() == most_sessions) {  // one token that signs in again and again ends only its own
    const auto own = std::ranges::find(sessions_, secret, &Session::secret);
    sessions_.erase(own == sessions_.end() ? sessions_.begin() : own);
  }
  const std::string id = service::new_secret();
  sessions_.push_back({service::Tokens::digest_of(id), secret, std::chrono::steady_clock::now() + length_});
  return fmt::format("{}{}; Path=/; HttpOnly; SameSite=Strict{}", cookie_name(request), id,
                     request.is_tls ? "; Secure" : "");
}

std::string Sessions::end(const Request& request) {
  std::erase_if(sessions_, [id = id_in(request)](const Session& session) { return session.id == id; });
  return fmt::format("{}; Path=/; Max-Age=0", cookie_name(request));
}

service::CallerPointer Sessions::find(const Request& request) const {
  const Session* const session = session_of(request);
  const bool is_live = session != nullptr && session->ends > std::chrono::steady_clock::now();
  const service::CallerPointer caller = is_live ? reader_of(*session) : nullptr;
  if (caller == nullptr) {
    return nullptr;
  }
  return std::make_shared<const service::Caller>(
      service::Caller{.name = caller->name, .access = service::Access::reader, .roles = caller->roles});
}

std::string Sessions::why_ended(const Request& request) const {
  const Session* const session = session_of(request);
  if (session == nullptr) {
    return id_in(request) ? "Your session is no longer known, as after a restart of the daemon." : "";
  }
  return reader_of(*session) == nullptr ? "Your session has ended, since its token was withdrawn."
                                        : fmt::format("Your session has expired, after {}.", format_duration(length_));
}

void Sessions::review_tokens() {
  for (Session& session : sessions_) {
    if (reader_of(session) == nullptr) {
      session.secret.reset();
    }
  }
}

}  // namespace fairledger::http
