#include "daemon/http/error_pages.h"

#include <absl/strings/str_replace.h>

#include "daemon/http/parameters.h"
#include "daemon/render/html/page.h"

namespace fairledger::http {
namespace {

std::string console_from(std::string_view target) {
  std::string way;
  for (auto depth = std::ranges::count(target.substr(0, target.find('?')), '/'); depth > 1; --depth) {
    way += "../";
  }
  return way.empty() ? "./" : way;
}

std::string choices_for(const Request& request) {
  try {
    return choices_in(Parameters(request.target));
  } catch (const Error&) {  // that is then the error to be shown
    return "";
  }
}

// A command names its flags, and the console's reader knows them by their labels.
std::string with_labels(std::string_view cause) {
  return render::html::without_advice_on_flags(absl::StrReplaceAll(std::string(cause), {{"--from", "From"},
                                                                                        {"--to:", "To:"},
                                                                                        {"--to ", "To "},
                                                                                        {"--tz", "Zone"},
                                                                                        {"--set", "Setting"},
                                                                                        {"--month", "Month"},
                                                                                        {"--by", "By"},
                                                                                        {"--job", "Job"},
                                                                                        {"--role", "Name"},
                                                                                        {"--user:", "User:"}}));
}

}  // namespace

ErrorPages::ErrorPages(const Request& request, const Sessions& sessions)
    : wants_page_(request.wants_page),
      links_{console_from(request.target), wants_page_ ? choices_for(request) : ""},
      next_(request.method == "GET" && !request.target.empty() ? request.target.substr(1) : ""),
      why_signed_out_(sessions.why_ended(request)) {
  if (why_signed_out_.empty() && links_.root != "./") {
    why_signed_out_ = "Sign in to open this report.";
  }
}

Response ErrorPages::shown(Response response) const {
  if (!wants_page_ || response.cause.empty()) {
    return response;
  }
  if (response.status == Status::unauthorized) {
    return sign_in_page(response.status, why_signed_out_, next_, links_.root);
  }
  const std::string_view title = response.status == Status::too_many        ? "The daemon is busy"
                                 : response.status < Status::internal_error ? "That cannot be shown"
                                                                            : "That failed";
  response.body = render::html::error_page(title, with_labels(std::exchange(response.cause, {})), links_);
  return as_page(std::move(response));
}

Response as_page(Response response) {
  response.content_type = "text/html; charset=utf-8";
  response.headers.emplace_back("Content-Security-Policy", render::html::content_policy() + "; frame-ancestors 'none'");
  response.headers.emplace_back("Referrer-Policy", "no-referrer");
  return response;
}

Response sign_in_page(Status status, std::string_view message, std::string_view next, std::string_view root) {
  Response response = Response::error(status, "");
  response.body = render::html::sign_in_page(message, root, next);
  return as_page(std::move(response));
}

}  // namespace fairledger::http
