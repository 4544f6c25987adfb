#include "daemon/http/routes.h"

#include <fmt/format.h>

#include <array>

#include "allocator/text.h"
#include "daemon/http/error_pages.h"

namespace fairledger::http {
namespace {

using service::Access;

std::string_view path_of(const Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

std::string command_of(const Request& request) {
  return std::string(path_of(request).substr(path_of(request).rfind('/') + 1));
}

// Fails only where a restart would help.
Pending get_liveness(Call& call) {
  const bool is_stuck = call.services.allocator != nullptr && call.services.allocator->is_stuck();
  call.respond(is_stuck ? Response::error(Status::unavailable, "the allocator is stuck")
                        : Response{.body = "ok\n", .content_type = "text/plain"});
  return {};
}

Pending get_health(Call& call) {
  if (const auto recorder = call.services.recorder.state(); recorder && recorder->is_behind()) {
    call.respond(Response::error(Status::unavailable, recorder->alert(/*with_cause=*/false)));
    return {};
  }
  return get_liveness(call);
}

std::vector<std::string> with_rates(const Call& call, std::vector<std::string> command) {
  if (!call.services.rates.empty()) {
    command.push_back("--rates=" + call.services.rates.native());
    if (command.front() != "close") {  // a price for what is yet to come must not stop every reader
      command.emplace_back("--rates-as-they-are");
    }
  }
  return command;
}

// The command of the route's name, with the daemon's prices.
Pending get_priced(Call& call) { return run_query(call, with_rates(call, {command_of(call.request)})); }

Pending post_billing_entry(Call& call) {
  std::vector<std::string> command{command_of(call.request), "--actor=" + call.caller->name};
  if (!call.request.idempotency_key.empty()) {
    command.push_back("--idempotency-key=" + call.request.idempotency_key);
  }
  return run_query(call,
                   command.front() == "close" || command.front() == "credit" ? with_rates(call, command) : command);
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

constexpr std::string_view replay_parameters =
    "format tz as-of from to set resources noise shadow split-gangs assume agent-count agent-resources add-nodes "
    "remove-nodes route demand right-size margin role user keep-unexplained exact user-shortfall force";

constexpr std::size_t sign_in_bytes = std::size_t{4} << 10U;
constexpr std::size_t form_bytes = std::size_t{64} << 10U;
constexpr std::size_t import_bytes = std::size_t{256} << 20U;

constexpr std::array<Route, 28> routes{{
    {"POST", "/v1/events", Access::framework, post_events, "", service::max_batch_bytes},
    {"GET", "/v1/offers", Access::framework, get_offers, "framework wait-s"},
    {"GET", "/v1/policy", Access::reader, get_policy, ""},
    {"PATCH", "/v1/policy", Access::operate, patch_policy, "reason", service::max_batch_bytes},
    {"POST", "/v1/import", Access::operate, post_import,
     "format tz from to input-format cluster partition header column scale role-from user-from skip-bad-rows amend "
     "void since set agent-count agent-resources",
     import_bytes},
    {"GET", "/v1/usage", Access::reader, get_priced,
     "format tz as-of from to by every depth role user partition qos resources series force"},
    {"GET", "/v1/efficiency", Access::reader, get_priced,
     "format tz as-of from to by every depth role user partition qos force"},
    {"GET", "/v1/jobs", Access::reader, get_priced, "format tz as-of from to role user partition qos state node force"},
    {"GET", "/v1/statement", Access::reader, get_priced, "format tz as-of month quarter year role jobs force"},
    {"GET", "/v1/budget", Access::reader, get_priced, "format tz as-of role"},
    {"GET", "/v1/report", Access::reader, get_priced, "format tz as-of month quarter year from to"},
    {"POST", "/v1/close", Access::operate, post_billing_entry, "format tz month force correct reason dry-run",
     form_bytes},
    {"POST", "/v1/credit", Access::operate, post_billing_entry,
     "format tz job state node from to role amount reason month dry-run again force", form_bytes},
    {"POST", "/v1/charge", Access::operate, post_billing_entry,
     "format tz role amount reason month dry-run again force", form_bytes},
    {"POST", "/v1/grant", Access::operate, post_billing_entry,
     "format tz role amount unit from to reason name every dry-run again force", form_bytes},
    {"POST", "/v1/void", Access::operate, post_billing_entry, "format tz entry reason dry-run", form_bytes},
    {"GET", "/v1/audit", Access::reader, [](Call& call) { return run_query(call, {"audit"}); },
     "format tz as-of from to by role user partition below for top exact series resources set assume agent-count "
     "agent-resources"},
    {"GET", "/v1/explain", Access::reader, [](Call& call) { return run_query(call, {"explain"}); },
     "format tz as-of from to job role user at cycle resources"},
    {"GET", "/v1/log", Access::reader, [](Call& call) { return run_query(call, {"log"}); }, "format tz as-of from to"},
    {"GET", "/v1/status", Access::reader, [](Call& call) { return run_query(call, status_query(call)); },
     "format tz as-of resources"},
    {"GET", "/v1/replay", Access::reader, get_replay, replay_parameters},
    {"POST", "/v1/replay", Access::reader, post_replay, replay_parameters, form_bytes},
    {"GET", "/metrics", Access::reader, get_metrics, ""},
    {"GET", "/healthz", std::nullopt, get_health, ""},
    {"GET", "/livez", std::nullopt, get_liveness, ""},
    {"GET", "/", Access::reader, get_console, console_choices},
    {"POST", "/sign-in", std::nullopt, post_sign_in, "", sign_in_bytes},
    {"POST", "/sign-out", std::nullopt, post_sign_out, "", sign_in_bytes},
}};

// For a reader who sees only some roles. All other routes are refused, so a new one gives nothing away.
constexpr std::array<std::string_view, 10> narrowed_paths{
    "/v1/usage",  "/v1/efficiency", "/v1/jobs",    "/v1/statement", "/v1/budget",
    "/v1/report", "/v1/audit",      "/v1/explain", "/v1/status",    "/"};

constexpr std::array<std::string_view, 4> status_paths{"/", "/v1/status", "/v1/policy", "/metrics"};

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
  if (route.access && caller != nullptr && caller->is_narrowed() &&
      std::ranges::count(narrowed_paths, route.path) == 0) {
    return Response::error(Status::forbidden, fmt::format("{} sees only its own roles, so it may not call this route",
                                                          quote(caller->name)));
  }
  if (!route.access || (caller != nullptr && (caller->access == route.access || caller->access == Access::operate))) {
    return std::nullopt;
  }
  if (caller != nullptr) {
    return Response::error(Status::forbidden, fmt::format("{} may not call this route", quote(caller->name)));
  }
  return Response::error(Status::unauthorized, "send a known token, as Authorization: Bearer SECRET");
}

}  // namespace

service::CallerPointer Routes::caller_of(const Request& request) const {
  const std::vector<std::string_view> words = split(request.authorization, " ");
  if (words.empty()) {
    return sessions_.find(request);
  }
  return words.size() == 2 && lowercase(words[0]) == "bearer"
             ? services_.tokens.find(service::Tokens::digest_of(words[1]))
             : nullptr;
}

std::string Routes::caller_name(const Request& request) {
  const service::CallerPointer caller = caller_of(request);
  return caller == nullptr ? "" : caller->name;
}

std::variant<Response, Admission> Routes::admit(const Request& request) {
  const Route* const route = route_of(request);
  if (route == nullptr) {
    return ErrorPages(request, sessions_).shown(no_route(request));
  }
  if (route->max_body_bytes <= sign_in_bytes) {  // handle() judges it
    return Admission{route->max_body_bytes};
  }
  const service::CallerPointer caller = caller_of(request);
  if (std::optional<Response> refusal = refusal_of(*route, caller)) {
    return ErrorPages(request, sessions_).shown(*std::move(refusal));
  }
  return Admission{route->max_body_bytes, services_.requests.claim(caller->name, request.body_bytes)};
}

Pending Routes::handle(Request request, const Respond& respond_plainly) {
  const Route& route = *route_of(request);
  request.wants_page |= route.answer == get_console;
  const Respond respond = !request.wants_page
                              ? respond_plainly
                              : [respond_plainly, pages = ErrorPages(request, sessions_)](Response response) {
                                  respond_plainly(pages.shown(std::move(response)));
                                };
  service::CallerPointer caller = caller_of(request);
  if (std::optional<Response> refusal = refusal_of(route, caller)) {
    respond(*std::move(refusal));
    return {};
  }
  try {
    Parameters parameters(request.target);
    if (route.answer == post_replay || route.answer == post_billing_entry) {
      parameters.add_body(std::exchange(request.body, {}));
    }
    std::string choices = choices_in(parameters);
    parameters.erase("back");
    parameters.allow_only(route.parameters);
    const bool is_status = route.method == "GET" && std::ranges::count(status_paths, route.path) != 0;
    Call call{services_,
              is_status ? status_workers_ : workers_,
              sessions_,
              std::move(request),
              std::move(parameters),
              std::move(caller),
              respond,
              std::move(choices),
              kept_replays_};
    return route.answer(call);
  } catch (const std::exception& error) {
    respond(response_to(error));
    return {};
  }
}

}  // namespace fairledger::http
