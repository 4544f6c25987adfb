#include "daemon/http/sessions.h"

#include "allocator/text.h"
#include "daemon/service/secrets.h"

namespace fairledger::http {
namespace {

constexpr std::string_view cookie_name = "fairledger_session=";
constexpr std::size_t most_sessions = 1000;

// Ids are compared as digests, so the time of a comparison tells nothing about them.
Digest id_in(std::string_view cookies) {
  for (const std::string_view cookie : split(cookies, ";")) {
    if (cookie.starts_with(cookie_name)) {
      return service::Tokens::digest_of(cookie.substr(cookie_name.size()));
    }
  }
  return {};
}

}  // namespace

std::string Sessions::begin(const Digest& secret, bool is_tls) {
  if (sessions_.size() == most_sessions) {
    sessions_.pop_front();
  }
  const std::string id = service::new_secret();
  sessions_.push_back(
      {service::Tokens::digest_of(id), secret, std::chrono::steady_clock::now() + std::chrono::hours(12)});
  return fmt::format("{}{}; Path=/; HttpOnly; SameSite=Strict{}", cookie_name, id, is_tls ? "; Secure" : "");
}

std::string Sessions::end(std::string_view cookies) {
  std::erase_if(sessions_, [id = id_in(cookies)](const Session& session) { return session.id == id; });
  return fmt::format("{}; Path=/; Max-Age=0", cookie_name);
}

service::CallerPointer Sessions::find(std::string_view cookies) const {
  const auto session = std::ranges::find(sessions_, id_in(cookies), &Session::id);
  const bool is_live = session != sessions_.end() && session->ends > std::chrono::steady_clock::now();
  const service::CallerPointer caller = is_live ? tokens_.find(session->secret) : nullptr;
  if (caller == nullptr || !caller->may_read()) {
    return nullptr;
  }
  return std::make_shared<const service::Caller>(
      service::Caller{.name = caller->name, .access = service::Access::reader, .roles = caller->roles});
}

}  // namespace fairledger::http
