// The console's page, and signing in to it.
#include <algorithm>
#include "allocator/text.h"
#include "daemon/http/call.h"
#include "daemon/http/error_pages.h"

namespace fairledger::http {
namespace {

// The console must open with a misspelt one too, so that the reader can mend it.
bool is_zone(const std::string& name) {
  try {
    return !Zone(name).name().empty();
  } catch (const Error&) {
    return false;
  }
}

// A link may lead only to a page of this daemon.
Response to_console(std::string cookie, std::string_view next = "") {
  const bool is_ours =
      (next.starts_with("v1/") || next.starts_with('?')) &&
      next.substr(0, next.find('?')).find_first_not_of("abcdefghijklmnopqrstuvwxyz1/") == std::string_view::npos &&
      std::ranges::all_of(next, [](char c) { return c > ' ' && c < '\x7f'; });
  return {.status = Status::see_other,
          .headers = {{"Location", fmt::format("./{}", is_ours ? next : "")}, {"Set-Cookie", std::move(cookie)}}};
}

}  // namespace

std::vector<std::string> status_query(const Call& call) {
  if (const auto recorder = call.services.recorder.state(); recorder && recorder->is_behind()) {
    return {"status", "--alert=" + recorder->alert(/*with_cause=*/!call.caller->is_narrowed())};
  }
  return {"status"};
}

Pending get_console(Call& call) {
  std::vector<std::string> command = status_query(call);
  command.emplace_back("--console");
  for (const std::string_view choice : split(console_choices, " ")) {
    if (choice != "tz" || !is_zone(call.parameters.get(choice))) {  // the page reads the others itself
      call.parameters.erase(choice);
    }
  }
  return run_query(call, std::move(command), "html");
}

Pending post_sign_in(Call& call) {
  Parameters form("");
  form.add_body(call.request.body);
  const Digest secret = service::Tokens::digest_of(trim(form.get("token")));
  const service::CallerPointer caller = call.services.tokens.find(secret);
  const std::string next = form.get("next");
  call.respond(caller == nullptr ? sign_in_page(Status::unauthorized, "That is not a token of this daemon.", next)
               : !caller->may_read()
                   ? sign_in_page(Status::forbidden, "A framework's token cannot read the console.", next)
                   : to_console(call.sessions.begin(secret, call.request), next));
  return {};
}

Pending post_sign_out(Call& call) {
  call.respond(to_console(call.sessions.end(call.request)));
  return {};
}

}  // namespace fairledger::http
