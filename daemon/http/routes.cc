#include "daemon/http/routes.h"

#include <fmt/format.h>

#include <array>

#include "allocator/text.h"

namespace fairledger::http {
namespace {

using service::Access;

Pending get_health(Call& call) {
  call.respond({.body = "ok\n", .content_type = "text/plain"});
  return {};
}

Pending get_usage(Call& call) {
  const std::filesystem::path& rates = call.services.rates;
  return rates.empty() ? run_query(call, {"usage"}) : run_query(call, {"usage", "--rates=" + rates.native()});
}

Pending post_replay(Call& call) { return run_query(call, {"replay"}); }

Pending post_import(Call& call) {
  if (call.services.allocator != nullptr) {
    refuse("this daemon's ledger holds the allocator's own cycles; imported history needs a ledger of its own");
  }
  return call.request.body.empty() ? run_query(call, {"import"}) : run_query(call, {"import", "-"});
}

struct Route {
  std::string_view method;
  std::string_view path;
  std::optional<Access> access;  // which an operator always has; none is anyone
  Pending (*answer)(Call&);
  std::string_view parameters;  // none of them names a file
  std::size_t max_body_bytes = 0;
};

constexpr std::size_t form_bytes = std::size_t{64} << 10U;
constexpr std::size_t import_bytes = std::size_t{256} << 20U;

constexpr std::array<Route, 16> routes{{
    {"POST", "/v1/events", Access::framework, post_events, "", service::max_batch_bytes},
    {"GET", "/v1/offers", Access::framework, get_offers, "framework wait-s"},
    {"GET", "/v1/policy", Access::reader, get_policy, ""},
    {"PATCH", "/v1/policy", Access::operate, patch_policy, "reason", service::max_batch_bytes},
    {"POST", "/v1/import", Access::operate, post_import,
     "format tz from to input-format cluster partition header column scale user-from skip-bad-rows amend void since "
     "set "
     "agent-count agent-resources",
     import_bytes},
    {"GET", "/v1/usage", Access::reader, get_usage,
     "format tz as-of from to by every depth role user partition qos resources series"},
    {"GET", "/v1/audit", Access::reader, [](Call& call) { return run_query(call, {"audit"}); },
     "format tz as-of from to by role user partition below for top exact series resources set assume agent-count "
     "agent-resources"},
    {"GET", "/v1/explain", Access::reader, [](Call& call) { return run_query(call, {"explain"}); },
     "format tz as-of from to job role user at cycle resources"},
    {"GET", "/v1/log", Access::reader, [](Call& call) { return run_query(call, {"log"}); }, "format tz as-of from to"},
    {"GET", "/v1/status", Access::reader, [](Call& call) { return run_query(call, {"status"}); },
     "format tz as-of resources"},
    {"POST", "/v1/replay", Access::reader, post_replay,
     "format tz as-of from to set resources noise shadow split-gangs assume agent-count agent-resources add-nodes "
     "remove-nodes keep-unexplained exact",
     form_bytes},
    {"GET", "/metrics", Access::reader, get_metrics, ""},
    {"GET", "/healthz", std::nullopt, get_health, ""},
    {"GET", "/", Access::reader, get_console, "tz"},
    {"POST", "/sign-in", std::nullopt, post_sign_in, "", form_bytes},
    {"POST", "/sign-out", std::nullopt, post_sign_out, "", form_bytes},
}};

std::string_view path_of(const Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

const Route* route_of(const Request& request) {
  const auto* const found = std::ranges::find_if(
      routes, [&](const Route& route) { return route.method == request.method && route.path == path_of(request); });
  return found == routes.end() ? nullptr : found;
}

Response no_route(const Request& request) {
  std::vector<std::string_view> methods;
  for (const Route& route : routes) {
    if (route.path == path_of(request)) {
      methods.push_back(route.method);
    }
  }
  if (methods.empty()) {
    return Response::error(Status::not_found, "there is no such route");
  }
  const std::string allowed = fmt::to_string(fmt::join(methods, ", "));
  Response response = Response::error(Status::method_not_allowed, "this route takes " + allowed);
  response.headers.emplace_back("Allow", allowed);
  return response;
}

std::optional<Response> refusal_of(const Route& route, const service::CallerPointer& caller) {
  if (!route.access || (caller != nullptr && (caller->access == route.access || caller->access == Access::operate))) {
    return std::nullopt;
  }
  if (caller != nullptr) {
    return Response::error(Status::forbidden, fmt::format("{} may not call this route", quote(caller->name)));
  }
  return route.answer == get_console
             ? sign_in_page(Status::unauthorized, "")
             : Response::error(Status::unauthorized, "send a known token, as Authorization: Bearer SECRET");
}

}  // namespace

service::CallerPointer Routes::caller_of(const Request& request) const {
  const std::vector<std::string_view> words = split(request.authorization, " ");
  if (words.empty()) {
    return sessions_.find(request.cookie);
  }
  return words.size() == 2 && lowercase(words[0]) == "bearer"
             ? services_.tokens.find(service::Tokens::digest_of(words[1]))
             : nullptr;
}

std::variant<Response, std::size_t> Routes::admit(const Request& request) {
  const Route* const route = route_of(request);
  if (route == nullptr) {
    return no_route(request);
  }
  if (route->max_body_bytes <= form_bytes) {  // handle() judges it
    return route->max_body_bytes;
  }
  std::optional<Response> refusal = refusal_of(*route, caller_of(request));
  return refusal ? std::variant<Response, std::size_t>(*std::move(refusal)) : route->max_body_bytes;
}

Pending Routes::handle(Request request, const Respond& respond) {
  const Route& route = *route_of(request);
  service::CallerPointer caller = caller_of(request);
  if (std::optional<Response> refusal = refusal_of(route, caller)) {
    respond(*std::move(refusal));
    return {};
  }
  try {
    Parameters parameters(request.target);
    if (route.answer == post_replay) {
      parameters.add_body(std::exchange(request.body, {}));
    }
    parameters.allow_only(route.parameters);
    Call call{services_, workers_, sessions_, std::move(request), std::move(parameters), std::move(caller), respond};
    return route.answer(call);
  } catch (const std::exception& error) {
    respond(response_to(error));
    return {};
  }
}

}  // namespace fairledger::http
