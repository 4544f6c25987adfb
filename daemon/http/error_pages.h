#pragma once

#include "daemon/http/sessions.h"
#include "daemon/render/formats/view.h"

namespace fairledger::http {

// Turns the errors of one request into pages, if it is a browser's.
class ErrorPages {
 public:
  ErrorPages(const Request& request, const Sessions& sessions);

  // Any thread may call it.
  Response shown(Response response) const;

 private:
  bool wants_page_;
  render::Links links_;  // relative, since a proxy may serve the daemon below some path
  std::string next_;     // where signing in leads
  std::string why_signed_out_;
};

// The response with the type and the content security policy of a page.
Response as_page(Response response);
Response sign_in_page(Status status, std::string_view message, std::string_view next, std::string_view root = "./");

}  // namespace fairledger::http
